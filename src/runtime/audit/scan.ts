import { ArchiveUnavailableError } from "../archive/errors.ts";
import { retryWhileUnavailable } from "../core/retry.ts";
import type { Position, StoredEvent } from "../log/event-store.ts";
import type { Log } from "../log/log.ts";
import { isFullPage } from "../log/pages.ts";

const PAGE_EVENTS = 500;
const OUTAGE_MS = 30_000;

/** Like `Log.allEvents`, it waits out a short outage of the store. A failure of the archive is thrown at once. */
export async function* eventsBetween(log: Log, after: Position, upTo: Position): AsyncGenerator<StoredEvent> {
  for (let position = after; position < upTo; ) {
    const page = await retryWhileUnavailable(log.clock, OUTAGE_MS, () =>
      log.readAll(position, PAGE_EVENTS).catch((error: unknown) => {
        if (error instanceof ArchiveUnavailableError) return error;
        throw error;
      }),
    );
    if (!Array.isArray(page)) throw page;
    yield* page.filter((event) => event.position <= upTo);
    position = (isFullPage(page, PAGE_EVENTS) && page.at(-1)?.position) || upTo;
  }
}
