import type { Instant } from "../../core/time.ts";

/** The seals between two timestamps. */
export interface Stretch {
  stampedAt?: Instant;
  /** The time of the oldest event of the period that one of them was the first to cover. */
  oldestAt?: Instant;
}

/**
 * Measures how long the period's events went without a timestamp, and so could still be rewritten by whoever has the
 * signing key. It goes by the events' own times, since a forged chain could date its seals as it liked.
 */
export class StampWaits {
  /** Null until a timestamp vouches for an event of the period. */
  longestMs: number | null = null;
  current: Stretch = {};

  stamped(at: Instant): void {
    this.current.stampedAt = at;
    this.measure(this.current);
    this.current = {};
  }

  /** A task may be written after the timestamp that vouches for it, or before. */
  covered(stretch: Stretch, eventAt: Instant): void {
    stretch.oldestAt = Math.min(stretch.oldestAt ?? Infinity, eventAt);
    this.measure(stretch);
  }

  private measure({ stampedAt, oldestAt }: Stretch): void {
    if (stampedAt !== undefined && oldestAt !== undefined)
      this.longestMs = Math.max(this.longestMs ?? 0, stampedAt - oldestAt);
  }
}
