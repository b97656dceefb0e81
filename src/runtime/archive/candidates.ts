import { SEALS_STREAM } from "../../domain/audit/events.ts";
import type { Instant } from "../../domain/core/time.ts";
import { decodeHeader } from "../../domain/log/envelope.ts";
import { START } from "../log/event-store.ts";
import { isFullPage, sizeOf } from "../log/pages.ts";
import { SEGMENT_BYTES } from "./batch.ts";
import { ownerIn } from "./needs.ts";
import type { Candidate } from "./ports.ts";
import { FIRST_EVENTS, type Resting, timeOf } from "./readiness.ts";
import type { Round } from "./round.ts";

const PAGE = 1000;
/** Archiving seals leads to a seal, so a few are not worth it, or an idle log would go on archiving for ever. */
const SEALS_MIN = { count: 16, bytes: 32 * 1024 };

/** Notes the streams that have begun since the last time. It reads the log itself, so it waits for no read model. */
export async function findCandidates({ hotLog, work, signal }: Round): Promise<void> {
  for (let position = await work.scanned(), more = true; more && !signal.aborted; ) {
    const page = await hotLog.readAll(position, PAGE, { types: FIRST_EVENTS });
    const found: Candidate[] = [];
    for (const stored of page.filter(({ revision, type }) => revision === 0 && FIRST_EVENTS.includes(type))) {
      // A stream that is damaged now may be repaired.
      const at = (await hotLog.unlessDamaged(async () => timeOf(stored))) ?? 0;
      found.push({ stream: stored.stream, position: stored.position, at });
    }
    position = page.at(-1)?.position ?? position;
    await work.addCandidates(found, position);
    more = isFullPage(page, PAGE);
  }
}

/** The streams that may have been at rest since that time, oldest first, a page at a time. */
export async function* candidatesUpTo({ directory, work }: Round, cutoff: Instant): AsyncGenerator<string[]> {
  for (let page = await work.candidates(cutoff, START, PAGE); page.length > 0; ) {
    const streams = page.map(({ stream }) => stream);
    // A directory that is built again finds what EventStoreDB has not yet scavenged.
    const archived = await directory.archivedUpTo(streams);
    if (archived.size > 0) await work.forget([...archived.keys()]);
    yield streams.filter((stream) => !archived.has(stream));
    page = await work.candidates(cutoff, page.at(-1)?.position ?? START, PAGE);
  }
}

/**
 * A blob goes with the first stream that needs it. No segment says so of one whose owner is erased, or that only a late
 * event needs. The latter goes when its time is up, unless it is a memory's or the deployment's, which live work reads.
 */
export async function mayArchiveBlob({ log, work, retention }: Round, stream: string): Promise<boolean> {
  if ((await work.needed([stream])).length > 0) return true;
  const first = await log.storedAt({ stream, revision: 0 });
  const header = decodeHeader(first);
  const subjectRef = ownerIn(log, header);
  const isOwners = subjectRef === header.keyId && subjectRef !== log.keyring.deployment.ref;
  const isOverdue = log.clock.now() - timeOf(first) >= (retention.disposeAfter?.ms ?? Infinity);
  return (isOwners && isOverdue) || log.isErased({ subjectRef });
}

/** The next run of seals from before that time. The latest seal stays, since the next one follows from it. */
export async function oldSeals({ log, directory }: Round, cutoff: Instant): Promise<Resting | undefined> {
  const stream = SEALS_STREAM;
  const from = ((await directory.archivedUpTo([stream])).get(stream) ?? -1) + 1;
  const latest = (await log.last(stream))?.revision ?? -1;
  const old = { from, to: from - 1, newestAt: 0, bytes: 0 };
  pages: for await (const page of log.storedPages(stream, from, latest - 1)) {
    for (const stored of page) {
      const [newestAt, bytes] = [timeOf(stored), old.bytes + sizeOf(stored)];
      if (newestAt > cutoff || bytes > SEGMENT_BYTES) break pages;
      Object.assign(old, { to: stored.revision, newestAt, bytes });
    }
  }
  const isWorthIt = old.to - from + 1 >= SEALS_MIN.count || old.bytes >= SEALS_MIN.bytes;
  return isWorthIt ? { ...old, stream, kind: "seals", group: "", since: old.newestAt } : undefined;
}
