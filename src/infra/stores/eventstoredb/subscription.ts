import {
  type AllStreamResolvedEvent,
  eventTypeFilter,
  type Position as Offsets,
  streamNameFilter,
} from "@eventstore/db-client";
import { SYSTEM_CLOCK } from "../../../runtime/core/clock.ts";
import { Notifier, pause } from "../../../runtime/core/notifier.ts";
import type { Position, StoredEvent } from "../../../runtime/log/event-store.ts";
import { isFullPage, PAGE_BYTES, totalSizeOf } from "../../../runtime/log/pages.ts";
import { placeholderAt } from "../../../runtime/log/selection.ts";
import type { Connection } from "./connection.ts";
import { offsetsOf, positionOf, type Recorded } from "./records.ts";

interface SubscriptionSource {
  connection: Connection;
  prefix: string;
  /** With these, the server sends only events of these types. */
  types: readonly string[] | undefined;
  toEvents(records: Recorded[]): StoredEvent[];
  head(): Promise<Position>;
}

const BATCH_EVENTS = 500;
const PACE_MS = 5;
const WATCHDOG_MS = 1000;
const RESUBSCRIBE_MS = 200;

/** The client never resubscribes, so this does: from the last event given, after any error, end or stall. */
export async function* subscribe(
  log: SubscriptionSource,
  after: Position,
  signal: AbortSignal,
): AsyncGenerator<StoredEvent[]> {
  let position = after;
  while (!signal.aborted) {
    try {
      for await (const events of oneSubscription(log, position, signal)) {
        position = events.at(-1)?.position ?? position;
        yield events;
      }
    } catch {
      // An outage. Whoever writes or reads meanwhile is told of it.
    }
    await pause(SYSTEM_CLOCK, RESUBSCRIBE_MS, signal);
  }
}

async function* oneSubscription(
  log: SubscriptionSource,
  after: Position,
  signal: AbortSignal,
): AsyncGenerator<StoredEvent[]> {
  const { client, lost } = log.connection.link();
  /** How far the server has looked for the types. Events from before there may still be in the client's buffer. */
  let searched = after;
  const checkpointReached = (_subscription: unknown, position: Offsets) => {
    searched = positionOf({ position });
  };
  const filter = log.types
    ? eventTypeFilter({ prefixes: [...log.types], maxSearchWindow: 1000, checkpointReached })
    : streamNameFilter({ prefixes: [log.prefix], maxSearchWindow: 1000 });
  const options = { fromPosition: offsetsOf(after), filter, requiresLeader: true };
  const subscription = client.subscribeToAll(options, { highWaterMark: BATCH_EVENTS });
  const notifier = new Notifier(SYSTEM_CLOCK);
  let broken = false;
  const onBreak = () => {
    broken = true;
    notifier.notify();
  };
  subscription.on("readable", notifier.notify).on("error", onBreak).on("end", onBreak);
  lost.signal.addEventListener("abort", onBreak);

  let position = after;
  let heardAt = performance.now();
  /** The head when the subscription last fell silent. If it is still short of that later, it has stalled. */
  let expectedHead: Position | undefined;
  try {
    while (!signal.aborted && !broken) {
      const events = takeBuffered(log, subscription);
      if (events.length === 0 && searched > position) events.push(placeholderAt(searched));
      if (events.length > 0) {
        position = events.at(-1)?.position ?? position;
        yield events;
        expectedHead = undefined;
        heardAt = performance.now();
        if (!isFullPage(events, BATCH_EVENTS)) await pause(SYSTEM_CLOCK, PACE_MS, signal);
      } else if (performance.now() - heardAt < WATCHDOG_MS) {
        await notifier.wait(heardAt + WATCHDOG_MS - performance.now(), signal);
      } else {
        if (expectedHead !== undefined && expectedHead > position) return;
        expectedHead = await log.head();
        heardAt = performance.now();
      }
    }
  } finally {
    lost.signal.removeEventListener("abort", onBreak);
    subscription.unsubscribe().catch(() => {});
  }
}

/** Up to one page of the events that the client holds. */
function takeBuffered(log: SubscriptionSource, subscription: { read(): AllStreamResolvedEvent | null }): StoredEvent[] {
  const events: StoredEvent[] = [];
  for (let bytes = 0; events.length < BATCH_EVENTS && bytes < PAGE_BYTES; ) {
    const next = subscription.read();
    if (!next) break;
    const ours = log.toEvents(next.event ? [next.event] : []);
    events.push(...ours);
    bytes += totalSizeOf(ours);
  }
  return events;
}
