import { PerdureError } from "../../domain/core/errors.ts";
import type { Domain } from "../../domain/task/feature.ts";
import { SYSTEM_CLOCK } from "../core/clock.ts";
import { retryWhileUnavailable } from "../core/retry.ts";
import { type EventStore, START, type StoredEvent } from "./event-store.ts";
import { integrityCheck } from "./integrity.ts";
import type { Keyring } from "./keyring.ts";
import { Log } from "./log.ts";
import { sizeOf } from "./pages.ts";

export interface CopyProgress {
  phase: "comparing" | "copying" | "verifying";
  events: number;
}

export interface Copy {
  source: EventStore;
  target: EventStore;
  keyring: Keyring;
  domain: Domain;
  onProgress(progress: CopyProgress): void;
}

const APPEND_MAX_BYTES = 500_000;
const DEADLINE_MS = 30_000;

/**
 * Copies a log byte for byte and in its order, then compares the two whole. Because the order is kept, a copy that was
 * cut off is a prefix of its source: it needs no cursor to be carried on, and any other target is refused untouched.
 */
export async function copyLog(copy: Copy): Promise<{ events: number; copied: number }> {
  const logOver = (store: EventStore) => new Log(copy.domain, store, copy.keyring, SYSTEM_CLOCK);
  const logs = { ...copy, source: logOver(copy.source), target: logOver(copy.target) };
  const present = await compare(logs, "comparing");
  const check = integrityCheck(logs.source);
  let events = 0;
  let position = START;
  let run: StoredEvent[] = [];
  let runBytes = 0;
  for await (const event of logs.source.allEvents()) {
    await retryWhileUnavailable(SYSTEM_CLOCK, DEADLINE_MS, () => check(event));
    position = event.position;
    if (++events <= present) continue;
    const bytes = sizeOf(event);
    if (run[0] && (run[0].stream !== event.stream || runBytes + bytes > APPEND_MAX_BYTES)) {
      await append(copy.target, run);
      [run, runBytes] = [[], 0];
    }
    run.push(event);
    runBytes += bytes;
    copy.onProgress({ phase: "copying", events });
  }
  await append(copy.target, run);

  if ((await compare(logs, "verifying")) !== events || (await copy.source.readAll(position, 1)).length > 0) {
    throw new PerdureError("CONFLICT", "The log grew while it was copied. Stop every server, then run this again.");
  }
  return { events, copied: events - present };
}

async function append(target: EventStore, run: StoredEvent[]): Promise<void> {
  const [first] = run;
  if (first)
    await retryWhileUnavailable(SYSTEM_CLOCK, DEADLINE_MS, () => target.append(first.stream, first.revision - 1, run));
}

/** Gives the number of events in the target, each of which equals the source's at the same index. */
async function compare(
  { source, target, onProgress }: { source: Log; target: Log } & Pick<Copy, "onProgress">,
  phase: CopyProgress["phase"],
): Promise<number> {
  const originals = source.allEvents();
  let events = 0;
  for await (const event of target.allEvents()) {
    if (!isSame((await originals.next()).value, event)) {
      const where = `${event.stream}, revision ${event.revision}`;
      throw new PerdureError(
        "CONFLICT",
        `The target holds events that are not this log's, from ${where} on. Use an empty target.`,
      );
    }
    onProgress({ phase, events: ++events });
  }
  return events;
}

function isSame(a: StoredEvent | undefined, b: StoredEvent): boolean {
  if (!a || (["id", "type", "stream", "revision", "hash", "mac"] as const).some((field) => a[field] !== b[field]))
    return false;
  return a.header.equals(b.header) && (a.content && b.content ? a.content.equals(b.content) : a.content === b.content);
}
