import type { Json } from "../../domain/core/json.ts";
import { type Redaction, scrubJson, scrubOf } from "../../domain/redaction/redaction.ts";
import type { StoredEvent } from "../log/event-store.ts";
import type { Log } from "../log/log.ts";
import type { Deployment } from "../tools/deployment.ts";

/** A workspace is stored exactly, since its task is restored from it. So it is redacted here, on its way to a person. */

/** Gives the same buffer where nothing is found. A pattern would match by chance in bytes that are no text. */
export function shownBytes(bytes: Buffer, redaction: Redaction): Buffer {
  const encoding = Buffer.from(bytes.toString()).equals(bytes) ? "utf8" : "latin1";
  const text = bytes.toString(encoding);
  const scrubbed = scrubOf(encoding === "utf8" ? redaction : { ...redaction, patterns: undefined })(text);
  return scrubbed === text ? bytes : Buffer.from(scrubbed, encoding);
}

export interface ShownDeps {
  log: Log;
  deployment(): Deployment;
}

/** An event's content as JSON, with bytes in base64. */
export async function shownContent(deps: ShownDeps, stored: StoredEvent, content: unknown): Promise<unknown> {
  const { redaction } = deps.deployment().audit;
  if (Buffer.isBuffer(content)) return (await shownChunk(deps.log, stored, content, redaction)).toString("base64");
  return deps.log.traitsOf(stored.type).redactedWhenShown ? scrubJson(content as Json, scrubOf(redaction)) : content;
}

/** Evidence must match its digest, so content that holds a secret can only be left out of it. */
export function holdsSecret(plain: Buffer, { secrets }: Redaction): boolean {
  const text = plain.toString();
  return secrets !== undefined && secrets(text) !== text;
}

/** Whether a person would be shown the event's content otherwise than it is stored. Evidence leaves that out too. */
export async function isChangedWhenShown(deps: ShownDeps, stored: StoredEvent): Promise<boolean> {
  if (!deps.log.traitsOf(stored.type).redactedWhenShown) return false;
  const { content } = await deps.log.openAny(stored);
  return (await shownContent(deps, stored, content)) !== content;
}

/** More than the longest secret that is in use. */
const SEAM_BYTES = 8192;

/** A blob is stored in chunks, and a match can lie across two. Then both lose the bytes beside that seam. */
async function shownChunk(log: Log, { stream, revision }: StoredEvent, own: Buffer, redaction: Redaction) {
  const scrub = scrubOf(redaction);
  const neighbour = async (at: number) => {
    const stored = at < 0 ? undefined : await log.find(stream, at);
    const content = stored && (await log.openAny(stored)).content;
    return Buffer.isBuffer(content) ? content : Buffer.alloc(0);
  };
  const isSplit = (before: Buffer, after: Buffer) => {
    const [left, right] = [before.subarray(-SEAM_BYTES).toString("latin1"), after.toString("latin1", 0, SEAM_BYTES)];
    return scrub(left + right) !== scrub(left) + scrub(right);
  };
  const head = isSplit(await neighbour(revision - 1), own);
  const tail = isSplit(own, await neighbour(revision + 1));
  // Scrubbed before it is cut, since the cut could halve another match.
  const kept = scrub(own.toString("latin1")).slice(head ? SEAM_BYTES : 0, tail ? -SEAM_BYTES : undefined);
  return Buffer.from(`${head ? "[redacted]" : ""}${kept}${tail ? "[redacted]" : ""}`, "latin1");
}
