import { PerdureError } from "../../domain/core/errors.ts";
import type { Domain } from "../../domain/task/feature.ts";
import { SYSTEM_CLOCK } from "../core/clock.ts";
import { retryWhileUnavailable } from "../core/retry.ts";
import { type EventStore, START, type StoredEvent } from "./event-store.ts";
import { everyEvent, integrityCheck } from "./integrity.ts";
import type { Keyring } from "./keyring.ts";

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
 * cut off is a prefix of its source: it needs no bookmark to be carried on, and any other target is refused untouched.
 */
export async function copyLog(copy: Copy): Promise<{ events: number; copied: number }> {
  const present = await compare(copy, "comparing");
  const check = integrityCheck({ ...copy, store: copy.source });
  let events = 0;
  let position = START;
  let run: StoredEvent[] = [];
  let runBytes = 0;
  for await (const event of everyEvent(copy.source)) {
    await retryWhileUnavailable(SYSTEM_CLOCK, DEADLINE_MS, () => check(event));
    position = event.position;
    if (++events <= present) continue;
    const bytes = event.header.length + (event.content?.length ?? 0);
    if (run[0] && (run[0].stream !== event.stream || runBytes + bytes > APPEND_MAX_BYTES)) {
      await append(copy.target, run);
      [run, runBytes] = [[], 0];
    }
    run.push(event);
    runBytes += bytes;
    copy.onProgress({ phase: "copying", events });
  }
  await append(copy.target, run);

  if ((await compare(copy, "verifying")) !== events || (await copy.source.readAll(position, 1)).length > 0) {
    throw new PerdureError("CONFLICT", "The log grew while it was copied. Stop every server, then run this again.");
  }
  return { events, copied: events - present };
}

async function append(target: EventStore, run: StoredEvent[]): Promise<void> {
  const [first] = run;
  if (first)
    await retryWhileUnavailable(SYSTEM_CLOCK, DEADLINE_MS, () => target.append(first.stream, first.revision - 1, run));
}

/** Gives the number of events in the target, each of which equals the source's at the same place. */
async function compare({ source, target, onProgress }: Copy, phase: CopyProgress["phase"]): Promise<number> {
  const originals = everyEvent(source);
  let events = 0;
  for await (const event of everyEvent(target)) {
    if (!isSame((await originals.next()).value, event)) {
      const place = `${event.stream}, revision ${event.revision}`;
      throw new PerdureError(
        "CONFLICT",
        `The target holds events that are not this log's, from ${place} on. Use an empty target.`,
      );
    }
    onProgress({ phase, events: ++events });
  }
  return events;
}

function isSame(a: StoredEvent | undefined, b: StoredEvent): boolean {
  if (!a || (["id", "type", "stream", "revision", "hash"] as const).some((field) => a[field] !== b[field]))
    return false;
  return a.header.equals(b.header) && (a.content && b.content ? a.content.equals(b.content) : a.content === b.content);
}
