import type { Position, StoredEvent } from "./event-store.ts";
import { firstPage, totalSizeOf } from "./pages.ts";

const MAX_BYTES = 16 * 1024 * 1024;
const MAX_AGE_MS = 5000;

/** The end of the log, without a gap, for readers that are close behind it. */
export class LatestEvents {
  private batches: { after: Position; events: StoredEvent[]; bytes: number; at: number }[] = [];
  private bytes = 0;

  /** `after` is the position that these events follow. */
  add(after: Position, events: StoredEvent[], at: number): void {
    const bytes = totalSizeOf(events);
    while (this.batches[0] && (this.bytes + bytes > MAX_BYTES || at - this.batches[0].at > MAX_AGE_MS)) {
      this.bytes -= this.batches.shift()?.bytes ?? 0;
    }
    this.batches.push({ after, events, bytes, at });
    this.bytes += bytes;
  }

  /** One page after that position. It is empty if the next event is not held here. */
  after(position: Position, limit: number): StoredEvent[] {
    const first = this.batches.findLastIndex(({ after }) => after <= position);
    const events: StoredEvent[] = [];
    for (const batch of first < 0 ? [] : this.batches.slice(first)) {
      for (const event of batch.events) if (event.position > position) events.push(event);
      if (events.length >= limit) break;
    }
    return firstPage(events, limit);
  }

  clear(): void {
    [this.batches, this.bytes] = [[], 0];
  }
}
