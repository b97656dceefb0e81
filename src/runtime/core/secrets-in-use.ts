import { LRUCache } from "lru-cache";
import type { Scrub } from "../../domain/redaction/redaction.ts";
import { strictScrubber } from "../../domain/redaction/secrets.ts";

const inUse = new LRUCache<string, { scrub?: Scrub }>({ max: 2000, ttl: 3_600_000 });

/** Notes a value that users' code has been given, since an error that the code raises later may quote it. */
export function noteSecretInUse(value: string): void {
  inUse.set(value, inUse.get(value) ?? {});
}

/** Hides the values that this process has lately handed out. */
export function withoutSecretsInUse(text: string): string {
  let scrubbed = text;
  for (const [value, known] of inUse) {
    known.scrub ??= strictScrubber([value]);
    scrubbed = known.scrub(scrubbed);
  }
  return scrubbed;
}
