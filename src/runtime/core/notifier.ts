import type { Clock } from "./clock.ts";

/** Wakes one loop. A notice that comes while the loop is busy is remembered, so no wake-up is lost. */
export class Notifier {
  private isNotified = false;
  private wake: (() => void) | undefined;

  constructor(private readonly clock: Clock) {}

  notify = (): void => {
    this.isNotified = true;
    this.wake?.();
  };

  /** Returns when it is notified, after `timeoutMs`, or when the signal aborts. */
  async wait(timeoutMs = Infinity, signal?: AbortSignal): Promise<void> {
    if (!this.isNotified && !signal?.aborted) {
      let cancel: (() => void) | undefined;
      await new Promise<void>((resolve) => {
        this.wake = resolve;
        if (timeoutMs !== Infinity) cancel = this.clock.setTimer(timeoutMs, resolve);
        signal?.addEventListener("abort", this.notify);
      });
      cancel?.();
      signal?.removeEventListener("abort", this.notify);
      this.wake = undefined;
    }
    this.isNotified = false;
  }
}

/** Sleeps, and returns early instead of throwing when the signal aborts. */
export function pause(clock: Clock, ms: number, signal?: AbortSignal): Promise<void> {
  return ms > 0 ? new Notifier(clock).wait(ms, signal) : Promise.resolve();
}

/** Polls for a condition that is rarely waited for. Returns when it holds, at the timeout, or on abort. */
export async function until(
  clock: Clock,
  holds: () => boolean,
  timeoutMs: number,
  signal?: AbortSignal,
): Promise<void> {
  const deadline = clock.elapsedMs() + timeoutMs;
  while (!holds() && !signal?.aborted && clock.elapsedMs() < deadline) await pause(clock, 10, signal);
}
