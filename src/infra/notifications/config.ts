import { z } from "zod";
import { NOTICE_TOPICS } from "../../domain/notifications/notification.ts";
import type { ConfigFeature } from "../config/feature.ts";
import { headers, httpUrl, named, section } from "../core/config-fields.ts";
import { unknownNames } from "../core/suggestions.ts";
import { signingSecret } from "../http/signatures.ts";
import { channelTo } from "./channels.ts";

/** Receivers' libraries decode a secret as base64, so any other would give signatures that none of them accepts. */
const standardSecret = signingSecret.refine(
  (text) => text.startsWith("whsec_") && z.base64().safeParse(text.slice("whsec_".length)).success,
  'this must be "whsec_" and then base64, as Standard Webhooks has it. Make one with: echo "whsec_$(openssl rand -base64 32)"',
);

const channelSchema = section({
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

const sections = { notifications: named(channelSchema).default({}) };
type OwnSections = typeof sections;

declare module "../config/schema.ts" {
  interface Sections extends OwnSections {}
}

export const notificationsConfig: ConfigFeature = {
  sections,
  // Whoever knows the address of a Slack webhook can post to it.
  withSecrets: ({ notifications }) =>
    Object.values(notifications).flatMap((channel) => [
      channel,
      channel.format === "slack" ? { secret: channel.url } : {},
    ]),
  problems: ({ notifications, agents }) =>
    Object.entries(notifications).flatMap(([name, channel]) =>
      unknownNames(`notifications.${name}.agents`, "agent", channel.agents ?? [], Object.keys(agents)),
    ),
  deploy: ({ settings, each }) => ({
    channels: each("notifications", settings.notifications, (channel) => ({
      topics: channel.on,
      agents: channel.agents ?? null,
      withText: channel.text,
      send: channelTo(channel),
    })),
  }),
};
