import type { BundleLine } from "../../domain/audit/bundle.ts";
import { SEALS_STREAM, sealEvents } from "../../domain/audit/events.ts";
import { PackageSignature, type PeriodLine, type Span } from "../../domain/audit/period/package.ts";
import { requireFollows, type Seal } from "../../domain/audit/seal.ts";
import { TIMESTAMPS_STREAM, type Timestamp } from "../../domain/audit/timestamp.ts";
import { badInput } from "../../domain/core/errors.ts";
import { type Instant, isoTime } from "../../domain/core/time.ts";
import { CorruptLogError, decodeHeader } from "../../domain/log/envelope.ts";
import type { Damage } from "../log/damage.ts";
import type { Log } from "../log/log.ts";
import { type EvidenceDeps, timestampLines } from "./evidence.ts";
import { PeriodTasks } from "./period-tasks.ts";
import { firstWhere, unlessCorrupt } from "./scan.ts";
import { type OpenSeal, openSeal } from "./seal-checks.ts";
import { firstTimestampFrom, timestampIn } from "./timestamps.ts";

type Lines = AsyncGenerator<PeriodLine | BundleLine>;

/** An event is dated before it is stored, so the seals go on for this long past the period, where the log has them. */
const GRACE_MS = 60_000;

/** The part of a period that has passed, since nothing can be proved of the rest. */
export function spanUpTo(now: Instant, since: Instant, until = now): Span {
  if (since >= now) throw badInput(`"since" is ${isoTime(since)}, which has not passed yet.`);
  if (since >= until) throw badInput(`"since" is ${isoTime(since)}, which is not before "until", ${isoTime(until)}.`);
  return { since: isoTime(since), until: isoTime(Math.min(until, now)) };
}

/**
 * The lines of a period package, as text. The log must have an event from after the period, as the record of the export
 * is. `damaged` grows by the streams that could not be read.
 */
export async function* periodEvidence(deps: EvidenceDeps, span: Span, damaged: Damage[]): AsyncGenerator<string> {
  const signature = new PackageSignature();
  const signed = (line: PeriodLine | BundleLine) => {
    const text = `${JSON.stringify(line)}\n`;
    signature.add(text);
    return text;
  };
  await deps.sealer.seal();
  yield signed({ kind: "period", format: 1, ...span });
  try {
    for await (const line of chainOver(deps, span, damaged)) yield signed(line);
  } catch (error) {
    if (!(error instanceof CorruptLogError)) throw error;
    const { ref, problem } = error;
    damaged.push({ ...ref, problem });
    yield signed({ kind: "damaged", stream: ref.stream, problem: `revision ${ref.revision}: ${problem}` });
  }
  yield `${JSON.stringify(signature.by(await deps.signer.current()))}\n`;
}

async function* chainOver(deps: EvidenceDeps, span: Span, damaged: Damage[]): Lines {
  const { log, signer } = deps;
  const end = (await log.last(SEALS_STREAM))?.revision ?? -1;
  const [keys, until] = [await signer.all(), Date.parse(span.until)];
  const first = await firstWhere(log, SEALS_STREAM, (stored) => log.peek(sealEvents, stored).data.at >= span.since);
  const from = first?.revision ?? end + 1;
  let last: Seal | undefined;
  if (from > 0) {
    last = log.peek(sealEvents, await log.storedAt({ stream: SEALS_STREAM, revision: from - 1 })).data;
    yield { kind: "seal", seal: last };
  }
  const tasks = new PeriodTasks(deps, span, keys, damaged);
  const stamps = timestampsFrom(log, from);
  let [stamp, stamped, witnessedAt] = [(await stamps.next()).value, -1, -Infinity];
  for await (const stored of sealsBetween(log, from, end)) {
    const opened = await openSeal(log, stored, keys);
    const { seal, heads } = opened;
    requireFollows(last, seal);
    last = seal;
    yield { kind: "seal", seal, heads };
    for (; stamp && stamp.seal <= seal.number; stamp = (await stamps.next()).value) {
      if (stamp.seal === seal.number) yield { kind: "timestamp", token: stamp.token };
      stamped = stamp.seal;
    }
    const witness = await witnessIn(log, opened, witnessedAt < until ? until : until + GRACE_MS, until + GRACE_MS);
    if (witness) yield { kind: "witness", header: witness.header };
    witnessedAt = witness?.at ?? witnessedAt;
    yield* tasks.namedBy(opened);
    if (witnessedAt >= until + GRACE_MS) break;
  }
  if (!last || witnessedAt < until)
    throw new CorruptLogError({ stream: SEALS_STREAM, revision: end + 1 }, "no seal covers an event after the period");
  yield* tasks.rest();
  if (stamped < last.number) yield* timestampLines(deps, last);
}

async function* sealsBetween(log: Log, from: number, upTo: number) {
  for await (const page of log.pages(SEALS_STREAM, from, upTo)) yield* page;
}

async function* timestampsFrom(log: Log, seal: number): AsyncGenerator<Timestamp, undefined> {
  const first = await firstTimestampFrom(log, seal);
  for await (const page of first ? log.storedPages(TIMESTAMPS_STREAM, first.revision) : []) {
    for (const stored of page) {
      const stamp = await log.unlessDamaged(() => timestampIn(log, stored));
      if (stamp) yield stamp;
    }
  }
}

/** The latest of a seal's heads that is dated at `least` or later. It stops looking at one that is `enough`. */
async function witnessIn(log: Log, { seal, heads }: OpenSeal, least: Instant, enough: Instant) {
  let best: { header: string; at: Instant } | undefined;
  for (const [stream, revision, hash] of Date.parse(seal.at) < least ? [] : heads.toReversed()) {
    const stored = await log.find(stream, revision);
    const at = stored?.hash === hash && unlessCorrupt(() => Date.parse(decodeHeader(stored).at));
    if (stored && at && at >= (best?.at ?? least)) best = { header: stored.header.toString(), at };
    if (best && best.at >= enough) break;
  }
  return best;
}
