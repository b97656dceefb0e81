import { SEALS_STREAM, sealEvents } from "../../domain/audit/events.ts";
import { merkleRoot } from "../../domain/audit/merkle.ts";
import { type Head, headLeaf, type Seal, type SigningKey, sealDigest, sealProblem } from "../../domain/audit/seal.ts";
import { singleLine } from "../../domain/core/text.ts";
import { CorruptLogError, decodeHeader } from "../../domain/log/envelope.ts";
import type { ArchiveAudit } from "../archive/audit.ts";
import { type Position, START, type StoredEvent } from "../log/event-store.ts";
import type { Log } from "../log/log.ts";
import { collecting, noFindings, note } from "./findings.ts";
import type { AuditViews, Signer } from "./ports.ts";
import { eventsBetween } from "./scan.ts";

export interface SealDeps {
  log: Log;
  signer: Signer;
  audit: AuditViews;
  archive: ArchiveAudit;
}

/** A seal whose signature and root are valid, with what it lists and where its event is in the log. */
export interface OpenSeal {
  seal: Seal;
  heads: Head[];
  position: Position;
}

/** A seal that names a stream, as the head at `index`. */
export type Cover = OpenSeal & { index: number };

export async function openSeal(log: Log, stored: StoredEvent, keys: SigningKey[]): Promise<OpenSeal> {
  const { data: seal, content } = await log.open(sealEvents, stored);
  const heads = content?.heads ?? [];
  const fits = seal.number === stored.revision && merkleRoot(heads.map(headLeaf)) === seal.root;
  const problem = sealProblem(seal, keys) ?? (fits ? undefined : "the seal does not match what it lists");
  if (problem) throw new CorruptLogError(stored, problem);
  return { seal, heads, position: stored.position };
}

/** The disposal that took away what a seal names of a stream. A stream that has the name since then is another one. */
export async function disposalAfter(archive: ArchiveAudit, stream: string, { position }: Pick<OpenSeal, "position">) {
  const disposal = await archive.disposalOf(stream);
  return disposal && disposal.position > position ? disposal : undefined;
}

/** The valid seals that name a stream. The read model says where to look among the older ones. */
export async function* sealsOver(deps: SealDeps, stream: string, findings = noFindings()): AsyncGenerator<Cover> {
  const { log, audit, signer, archive } = deps;
  const [{ numbers, reached }, keys] = [await audit.sealsOf(stream), await signer.all()];
  const disposal = await collecting(findings, { stream, revision: 0 }, () => archive.disposalOf(stream));
  async function* candidates() {
    for (const revision of numbers) {
      const stored = await log.find(SEALS_STREAM, revision);
      if (stored) yield stored;
      else note(findings, new CorruptLogError({ stream: SEALS_STREAM, revision }, "the seal is missing"));
    }
    for await (const page of log.pages(SEALS_STREAM, reached + 1)) yield* page;
  }
  for await (const stored of candidates()) {
    if (disposal && stored.position < disposal.position) continue;
    const opened = await collecting(findings, stored, () => openSeal(log, stored, keys));
    const index = opened?.heads.findIndex(([name]) => name === stream) ?? -1;
    if (opened && index >= 0) yield { ...opened, index };
  }
}

/** Checks a sealed head against its stream, since EventStoreDB still shows deleted events in the whole log. */
export async function checkHead({ log, archive }: SealDeps, head: Head, opened: OpenSeal): Promise<void> {
  const fault = await faultOf(log, head, opened.seal);
  if (fault && !(await disposalAfter(archive, head[0], opened))) throw fault;
}

async function faultOf(log: Log, [stream, revision, hash]: Head, { number }: Seal) {
  const found = await log.find(stream, revision);
  const first = revision === 0 ? found : await log.find(stream, 0);
  if (!first || !found) {
    const missing = first ? Math.min(revision, ((await log.last(stream))?.revision ?? -1) + 1) : 0;
    return new CorruptLogError(
      { stream, revision: missing },
      `the event is missing, though seal ${number} covers the stream up to revision ${revision}`,
    );
  }
  if (found.hash === hash) return undefined;
  return new CorruptLogError(found, `this event or an earlier one has changed since seal ${number}`);
}

/** Checks that the log has a seal which was kept elsewhere. */
export async function checkAnchor(log: Log, kept: Seal, keys: SigningKey[]): Promise<void> {
  const stored = await log.find(SEALS_STREAM, kept.number);
  if (stored && sealDigest(log.peek(sealEvents, stored).data) === sealDigest(kept)) return;
  const ref = { stream: SEALS_STREAM, revision: kept.number };
  const isKeyKnown = keys.some(({ id }) => id === kept.key);
  const forged = isKeyKnown && sealProblem(kept, keys);
  if (forged) throw new CorruptLogError(ref, forged);
  const since = await lastTimeUpTo(log, kept.at);
  const lost = `the events that were stored ${since ? `after ${since} and ` : ""}up to that seal are lost`;
  // A restore also takes away a key that was made after the backup.
  const key = isKeyKnown
    ? ""
    : `. So is its signing key, ${singleLine(kept.key, 40)}, unless the seal is another log's`;
  throw new CorruptLogError(
    ref,
    `the seal of ${kept.at} is not in the log, which has been rolled back or cut: ${lost}${key}`,
  );
}

/** When the last event was stored that the log still has from up to that time. */
async function lastTimeUpTo(log: Log, time: string): Promise<string | undefined> {
  let last: string | undefined;
  for await (const stored of eventsBetween(log, START, await log.head())) {
    const at = await collecting(noFindings(), stored, async () => decodeHeader(stored).at);
    if (at && at <= time && (last === undefined || at > last)) last = at;
  }
  return last;
}
