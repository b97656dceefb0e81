import { CorruptLogError } from "../../domain/log/envelope.ts";
import { retryWhileUnavailable } from "../core/retry.ts";
import { ArchiveUnavailableError } from "../log/archive-error.ts";
import type { Position, StoredEvent } from "../log/event-store.ts";
import type { Log } from "../log/log.ts";
import { isFullPage } from "../log/pages.ts";

const PAGE_EVENTS = 500;
const OUTAGE_MS = 30_000;

/** Like `Log.allEvents`, it waits out a short outage of the store. A failure of the archive is thrown at once. */
export async function* eventsBetween(log: Log, after: Position, upTo: Position): AsyncGenerator<StoredEvent> {
  for (let position = after; position < upTo; ) {
    const readPage = () => log.readAll(position, PAGE_EVENTS);
    const page = await retryWhileUnavailable(log.clock, OUTAGE_MS, readPage, (error) => {
      if (error instanceof ArchiveUnavailableError) throw error;
    });
    yield* page.filter((event) => event.position <= upTo);
    position = (isFullPage(page, PAGE_EVENTS) && page.at(-1)?.position) || upTo;
  }
}

/**
 * The first event of a stream that passes a test which all later ones pass too, by a binary search. A damaged event is
 * passed over, since it must not keep the rest from being found.
 */
export async function firstWhere(log: Log, stream: string, passes: (stored: StoredEvent) => boolean) {
  let found: StoredEvent | undefined;
  for (let low = 0, high = (await log.last(stream))?.revision ?? -1; low <= high; ) {
    const middle = Math.floor((low + high) / 2);
    let [revision, stored, verdict] = [middle, undefined as StoredEvent | undefined, undefined as boolean | undefined];
    for (; revision <= high && verdict === undefined; revision++) {
      const each = await log.find(stream, revision);
      [stored, verdict] = [each, each && unlessCorrupt(() => passes(each))];
    }
    if (verdict) found = stored;
    if (verdict === false) low = revision;
    else high = middle - 1;
  }
  return found;
}

/** Undefined if the event that the work reads is damaged. Verification is what reports that. */
export function unlessCorrupt<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch (error) {
    if (error instanceof CorruptLogError) return undefined;
    throw error;
  }
}
