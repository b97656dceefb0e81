import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { z } from "zod";
import { sha256 } from "../../domain/core/digest.ts";
import { duration } from "../../domain/core/time.ts";
import { NOTICE_TOPICS } from "../../domain/notifications/notification.ts";
import { definitionOf, triggerFields } from "../../domain/triggers/settings.ts";
import type { DeployedTrigger, HeartbeatCheck, WebhookVerify } from "../../runtime/triggers/contract.ts";
import { code, functionOr, headers, httpUrl, secret, section } from "../config/fields.ts";
import { traced } from "../core/user-code.ts";
import { valueAt } from "../core/value-at.ts";
import { signedWith } from "../http/signatures.ts";
import { lookAtFiles } from "./files.ts";
import { lookAtUrl } from "./url.ts";

// biome-ignore lint/suspicious/noExplicitAny: a payload has the sender's shape, which the config cannot name
type Picker = (payload: any) => unknown;

/** A dotted path into a payload, or a function of it. */
const pickSchema = functionOr<Picker, z.ZodString>(z.string().min(1)).transform(
  (pick): Picker => (typeof pick === "function" ? pick : (payload) => valueAt(payload, pick.split("."))),
) as z.ZodType<Picker, string | Picker>;

const signingSecret = secret.refine(
  (text) => text.replace(/^whsec_/, "").length >= 8,
  "a secret has at least 8 characters",
);

/** Receivers' libraries decode a secret as base64, so any other would give signatures that none of them accepts. */
const standardSecret = signingSecret.refine(
  (text) => text.startsWith("whsec_") && z.base64().safeParse(text.slice("whsec_".length)).success,
  'this must be "whsec_" and then base64, as Standard Webhooks has it. Make one with: echo "whsec_$(openssl rand -base64 32)"',
);

const webhookSchema = section({
  secret: z.union([signingSecret, z.array(signingSecret).min(1)]).optional(),
  verify: code<WebhookVerify>().optional(),
  subjectFrom: pickSchema.optional(),
  threadFrom: pickSchema.optional(),
  priorityFrom: pickSchema.optional(),
  signal: section({ name: z.string().min(1).max(200), taskFrom: pickSchema }).optional(),
})
  .refine(({ secret: given, verify }) => !given !== !verify, 'give either a "secret" or a "verify" function')
  .refine(({ threadFrom, signal }) => !threadFrom || !signal, '"threadFrom" and "signal" do not go together');

const watchSchema = section({
  files: z.string().min(1).optional(),
  ignore: z.array(z.string()).default([".*", "node_modules/"]),
  url: httpUrl.optional(),
  feed: httpUrl.optional(),
  headers,
}).refine(
  ({ files, url, feed }) => [files, url, feed].filter(Boolean).length === 1,
  "give exactly one of: files, url, feed",
);

export const triggerSchema = section({
  ...triggerFields,
  after: section(triggerFields.after.unwrap().shape).optional(),
  batch: section(triggerFields.batch.unwrap().shape).optional(),
  webhook: webhookSchema.optional(),
  watch: watchSchema.optional(),
  check: code<HeartbeatCheck>().optional(),
  maxSleep: duration.optional(),
});
export type TriggerEntry = z.output<typeof triggerSchema>;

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

export function deployTrigger(
  { webhook, watch, check, maxSleep, ...settings }: TriggerEntry,
  folder: string,
): DeployedTrigger {
  if (maxSleep && !check) throw new Error('"maxSleep" goes with a "check"');
  if (webhook?.subjectFrom && settings.subject) throw new Error('give either a "subject" or "webhook.subjectFrom"');
  const { files, url, feed } = watch ?? {};
  const root = files && resolve(folder, files);
  if (root && !existsSync(root)) throw new Error(`watch.files: there is no file or folder ${root}`);
  // An address can hold a secret, so the log gets only a digest of it.
  const source = sha256(JSON.stringify([files, url, feed, files && watch?.ignore])).slice(0, 16);
  return {
    ...definitionOf(settings, {
      webhook: webhook !== undefined,
      watch: watch && { kind: files ? "FILES" : "URL", source },
      heartbeat: check && { maxSleepMs: maxSleep },
    }),
    check: check && traced("a trigger's check", check),
    look:
      watch &&
      (root ? lookAtFiles(root, watch.ignore) : lookAtUrl(url ?? feed ?? "", watch.headers, feed !== undefined)),
    isFeed: feed !== undefined,
    webhook: webhook && {
      verify: webhook.verify ? traced("a webhook's verify", webhook.verify) : signedWith([webhook.secret ?? []].flat()),
      subjectFrom: webhook.subjectFrom,
      threadFrom: webhook.threadFrom,
      priorityFrom: webhook.priorityFrom,
      signal: webhook.signal,
    },
  };
}
