import type { Bus } from "../../../runtime/cluster/ports.ts";
import { SYSTEM_CLOCK } from "../../../runtime/core/clock.ts";
import { Notifier } from "../../../runtime/core/notifier.ts";
import type { EventStore, Position, StoredEvent } from "../../../runtime/log/event-store.ts";
import { firstPage, isFullPage, PAGE_BYTES, totalSizeOf } from "../../../runtime/log/pages.ts";
import type { Selection } from "../../../runtime/log/selection.ts";

const PAGE_EVENTS = 2000;
/** Own events wait in memory while a read is under way, up to this much. The rest are read like any others. */
const OWN_BYTES_MAX = 2 * PAGE_BYTES;
/** A hint can be lost, so a subscription also polls. */
const POLL_MS = 500;
/**
 * A process says at most this often that the log has grown, since each hint wakes every listener. For that long after a
 * hint, a subscription reads every `READ_EVERY_MS` by itself.
 */
const HINT_EVERY_MS = 100;
const READ_EVERY_MS = 15;
const GREW = "log grew";
const loggedHint = (type: string) => `logged ${type}`;

/** The subscriptions of one process. They get its own events from memory, and read those of others when a hint comes. */
export class Subscriptions {
  private readonly listeners = new Set<(events: StoredEvent[]) => void>();
  /** The types that subscriptions here have selected. Every process selects the same, so others are told of these. */
  private readonly hintedTypes = new Set<string>();
  private isOwnHint = false;
  private hintedAt = -Infinity;
  private nextHint: NodeJS.Timeout | undefined;

  constructor(
    private readonly store: Pick<EventStore, "readAll">,
    private readonly bus: Bus,
  ) {}

  /** Called with each append that this process has stored. */
  tell(events: StoredEvent[]): void {
    for (const hear of this.listeners) hear(events);
    for (const { type } of events) if (this.hintedTypes.has(type)) this.hint(loggedHint(type));
    if (this.nextHint) return;
    const hintGrowth = () => {
      [this.hintedAt, this.nextHint] = [performance.now(), undefined];
      this.hint(GREW);
    };
    const waitMs = this.hintedAt + HINT_EVERY_MS - performance.now();
    if (waitMs > 0) this.nextHint = setTimeout(hintGrowth, waitMs).unref();
    else hintGrowth();
  }

  async *follow(after: Position, signal: AbortSignal, selection?: Selection): AsyncGenerator<StoredEvent[]> {
    const notifier = new Notifier(SYSTEM_CLOCK);
    const rareTypes = selection && !selection.partition ? selection.types : undefined;
    let own: StoredEvent[] = [];
    let ownBytes = 0;
    let [readAt, lastReadAt, busyUntil] = [0, -Infinity, 0];
    const readSoon = () => {
      readAt = Math.min(readAt, lastReadAt + READ_EVERY_MS);
      notifier.notify();
    };
    const hear = (events: StoredEvent[]) => {
      if (rareTypes) {
        if (events.some(({ type }) => rareTypes.includes(type))) readSoon();
      } else if (ownBytes < OWN_BYTES_MAX) {
        own.push(...events);
        ownBytes += totalSizeOf(events);
        notifier.notify();
      } else readSoon();
    };
    const onHint = () => {
      if (this.isOwnHint) return;
      if (!rareTypes) busyUntil = performance.now() + HINT_EVERY_MS;
      readSoon();
    };
    for (const type of rareTypes ?? []) this.hintedTypes.add(type);
    const stops = (rareTypes?.map(loggedHint) ?? [GREW]).map((topic) => this.bus.on(topic, onHint));
    this.listeners.add(hear);
    signal.addEventListener("abort", notifier.notify);
    try {
      for (let position = after; !signal.aborted; ) {
        let events = own.filter((event) => event.position > position);
        // Positions have no gaps, so one among our own events is another process's.
        const gap = events.findIndex((event, index) => Number(event.position) !== Number(position) + 1 + index);
        own = gap < 0 ? [] : events.splice(gap);
        ownBytes = totalSizeOf(own);
        if (gap >= 0) readAt = Math.min(readAt, lastReadAt + READ_EVERY_MS);
        let isFull = false;
        if (performance.now() >= readAt) {
          lastReadAt = performance.now();
          readAt = lastReadAt + (lastReadAt < busyUntil ? READ_EVERY_MS : POLL_MS);
          // A failed read is as good as an empty one here: the next poll asks for the same events.
          const read = await this.store
            .readAll(events.at(-1)?.position ?? position, PAGE_EVENTS, selection)
            .catch(() => []);
          // The read may have overtaken this process's own appends, which are cheaper to use as they were written.
          const written = new Map(own.map((event) => [event.position, event]));
          events = events.concat(read.map((event) => written.get(event.position) ?? event));
          isFull = isFullPage(read, PAGE_EVENTS);
        }
        isFull ||= isFullPage(events, Infinity);
        if (isFull) [events, readAt] = [firstPage(events, Infinity), 0];
        position = events.at(-1)?.position ?? position;
        if (events.length > 0) yield events;
        if (!isFull && (own.length === 0 || events.length === 0)) await notifier.wait(readAt - performance.now());
      }
    } finally {
      signal.removeEventListener("abort", notifier.notify);
      this.listeners.delete(hear);
      for (const stop of stops) stop();
    }
  }

  private hint(topic: string): void {
    this.isOwnHint = true;
    this.bus.publish(topic);
    this.isOwnHint = false;
  }
}
