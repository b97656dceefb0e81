import type { Clock } from "./clock.ts";

export class DeadlineError extends Error {
  override readonly name = "TimeoutError";

  constructor(timeoutMs: number) {
    super(`No answer within ${timeoutMs} ms.`);
  }
}

/**
 * Gives the work a signal that aborts at the deadline or with `outer`, and stops waiting for it then,
 * whether or not it heeds the signal.
 */
export function withDeadline<T>(
  clock: Clock,
  timeoutMs: number,
  outer: AbortSignal | undefined,
  /** `renew` starts the time anew, for work that shows progress. */
  work: (signal: AbortSignal, renew: () => void) => T | Promise<T>,
): Promise<T> {
  return new Promise((resolve, reject) => {
    outer?.throwIfAborted();
    const controller = new AbortController();
    const release = () => {
      cancel();
      outer?.removeEventListener("abort", onAbort);
    };
    const giveUp = (reason: unknown) => {
      release();
      reject(reason);
      controller.abort(reason);
    };
    const onAbort = () => giveUp(outer?.reason);
    const startTimer = () => clock.setTimer(timeoutMs, () => giveUp(new DeadlineError(timeoutMs)));
    let cancel = startTimer();
    const renew = () => {
      cancel();
      if (!controller.signal.aborted) cancel = startTimer();
    };
    outer?.addEventListener("abort", onAbort);
    (async () => work(controller.signal, renew))().then(resolve, reject).finally(release);
  });
}
