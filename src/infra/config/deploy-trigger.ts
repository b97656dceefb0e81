import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { sha256 } from "../../domain/digest.ts";
import { definitionOf } from "../../domain/trigger/settings.ts";
import type { DeployedTrigger } from "../../runtime/trigger/contract.ts";
import { signedWith } from "../http/signatures.ts";
import { traced } from "../user-code.ts";
import { lookAtFiles } from "../watch/files.ts";
import { lookAtUrl } from "../watch/url.ts";
import type { TriggerEntry } from "./trigger-schema.ts";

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
