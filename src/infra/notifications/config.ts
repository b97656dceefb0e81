import { z } from "zod";
import { NOTICE_TOPICS } from "../../domain/notifications/notification.ts";
import { headers, httpUrl, section } from "../core/config-fields.ts";
import { signingSecret } from "../http/signatures.ts";

/** Receivers' libraries decode a secret as base64, so any other would give signatures that none of them accepts. */
const standardSecret = signingSecret.refine(
  (text) => text.startsWith("whsec_") && z.base64().safeParse(text.slice("whsec_".length)).success,
  'this must be "whsec_" and then base64, as Standard Webhooks has it. Make one with: echo "whsec_$(openssl rand -base64 32)"',
);

export const channelSchema = section({
  url: httpUrl,
  secret: standardSecret.optional(),
  headers,
  format: z.enum(["standard", "slack"]).default("standard"),
  on: z.array(z.enum(NOTICE_TOPICS)).default([...NOTICE_TOPICS]),
  agents: z.array(z.string()).optional(),
  text: z.boolean().default(false),
}).refine(({ format, secret: given }) => format === "slack" || given, {
  path: ["secret"],
  error: "this is required, so that the receiver can check the sender",
});
