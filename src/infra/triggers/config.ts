import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { z } from "zod";
import { sha256 } from "../../domain/core/digest.ts";
import { duration } from "../../domain/core/time.ts";
import { definitionOf, lacksGoal, triggerFields } from "../../domain/triggers/settings.ts";
import type { DeployedTrigger, HeartbeatCheck, WebhookVerify } from "../../runtime/triggers/contract.ts";
import { TRIGGER_TOOLS } from "../../runtime/triggers/tools.ts";
import type { ConfigFeature } from "../config/feature.ts";
import { code, functionOr, headers, httpUrl, named, section, tenantName } from "../core/config-fields.ts";
import { unknownNames } from "../core/suggestions.ts";
import { traced } from "../core/user-code.ts";
import { valueAt } from "../core/value-at.ts";
import { signingSecret } from "../http/signatures.ts";
import { pollFiles } from "./files.ts";
import { signedWith } from "./signatures.ts";
import { pollUrl } from "./url.ts";

// biome-ignore lint/suspicious/noExplicitAny: a payload has the sender's shape, which the config cannot name
type Picker = (payload: any) => unknown;

/** A dotted path into a payload, or a function of it. */
const pickSchema = functionOr<Picker, z.ZodString>(z.string().min(1)).transform(
  (pick): Picker => (typeof pick === "function" ? pick : (payload) => valueAt(payload, pick.split("."))),
) as z.ZodType<Picker, string | Picker>;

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

const triggerSchema = section({
  ...triggerFields,
  after: section(triggerFields.after.unwrap().shape).optional(),
  batch: section(triggerFields.batch.unwrap().shape).optional(),
  tenant: tenantName.optional(),
  webhook: webhookSchema.optional(),
  watch: watchSchema.optional(),
  check: code<HeartbeatCheck>().optional(),
  maxSleep: duration.optional(),
});
export type TriggerEntry = z.output<typeof triggerSchema>;

function deployTrigger(
  { webhook, watch, check, maxSleep, tenant, ...settings }: TriggerEntry,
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
    tenant: tenant ?? null,
    check: check && traced("a trigger's check", check),
    poll:
      watch && (root ? pollFiles(root, watch.ignore) : pollUrl(url ?? feed ?? "", watch.headers, feed !== undefined)),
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

const sections = { triggers: named(triggerSchema).default({}) };
type OwnSections = typeof sections;

declare module "../config/schema.ts" {
  interface Sections extends OwnSections {}
}

export const triggersConfig: ConfigFeature = {
  sections,
  tools: TRIGGER_TOOLS,
  withSecrets: ({ triggers }) => Object.values(triggers),
  problems: ({ triggers, agents }) =>
    Object.entries(triggers).flatMap(([name, { agent, after, ...given }]) => [
      ...(lacksGoal(given, agents[agent]?.workflow !== undefined) ? [`triggers.${name}.goal: this is required`] : []),
      ...unknownNames(`triggers.${name}.agent`, "agent", [agent], Object.keys(agents)),
      ...unknownNames(`triggers.${name}.after.agent`, "agent", [after?.agent], Object.keys(agents)),
    ]),
  deploy: ({ settings, folder, each }) => ({
    triggers: each("triggers", settings.triggers, (trigger) => deployTrigger(trigger, folder)),
  }),
};
