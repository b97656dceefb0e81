import type { Instant } from "../../domain/core/time.ts";

/** The one source of time for the runtime, the read models and the API. Tests give it one that they advance. */
export interface Clock {
  /** The time that events are stamped with and that schedules follow. All processes agree on it. */
  now(): Instant;
  /** For durations. It never jumps, and means nothing in another process. */
  elapsedMs(): number;
  /** Calls back once, and gives the function that cancels that. */
  setTimer(ms: number, callback: () => void): () => void;
}

/** The longest delay that a timer takes. Node turns a longer one into 1 ms. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

/** The machine's own. Adapters and the command line use it, since they wait for sockets and processes. */
export const SYSTEM_CLOCK: Clock = {
  now: () => Date.now(),
  elapsedMs: () => performance.now(),
  setTimer(ms, callback) {
    const timer = setTimeout(callback, Math.min(Math.max(ms, 0), MAX_TIMER_MS));
    return () => clearTimeout(timer);
  },
};

/** The options of an `LRUCache` whose entries last that long. */
export const expiringAfter = (clock: Clock, ttl: number) => ({ ttl, ttlResolution: 0, perf: { now: clock.elapsedMs } });
