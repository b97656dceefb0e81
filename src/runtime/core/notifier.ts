/** The longest delay that a timer takes. Node turns a longer one into 1 ms. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

/** Wakes one loop. A ring while the loop is busy is remembered, so no wake-up is lost. */
export class Notifier {
  private rung = false;
  private wake: (() => void) | undefined;

  notify = (): void => {
    this.rung = true;
    this.wake?.();
  };

  /** Returns on a ring, after `timeoutMs`, or when the signal aborts. */
  async wait(timeoutMs = Infinity, signal?: AbortSignal): Promise<void> {
    if (!this.rung && !signal?.aborted) {
      let timer: NodeJS.Timeout | undefined;
      await new Promise<void>((resolve) => {
        this.wake = resolve;
        if (timeoutMs !== Infinity) timer = setTimeout(resolve, Math.min(Math.max(timeoutMs, 0), MAX_TIMER_MS));
        signal?.addEventListener("abort", this.notify);
      });
      clearTimeout(timer);
      signal?.removeEventListener("abort", this.notify);
      this.wake = undefined;
    }
    this.rung = false;
  }
}

/** Sleeps, and returns early instead of throwing when the signal aborts. */
export function pause(ms: number, signal?: AbortSignal): Promise<void> {
  return ms > 0 ? new Notifier().wait(ms, signal) : Promise.resolve();
}

/** Polls for a condition that is rarely waited for. Returns when it holds, at the timeout, or on abort. */
export async function until(holds: () => boolean, timeoutMs: number, signal?: AbortSignal): Promise<void> {
  const deadline = performance.now() + timeoutMs;
  while (!holds() && !signal?.aborted && performance.now() < deadline) await pause(10, signal);
}
