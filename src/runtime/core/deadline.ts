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
  timeoutMs: number,
  outer: AbortSignal | undefined,
  /** `renew` starts the time anew, for work that shows progress. */
  work: (signal: AbortSignal, renew: () => void) => T | Promise<T>,
): Promise<T> {
  return new Promise((resolve, reject) => {
    outer?.throwIfAborted();
    const controller = new AbortController();
    const release = () => {
      clearTimeout(timer);
      outer?.removeEventListener("abort", onAbort);
    };
    const giveUp = (reason: unknown) => {
      release();
      reject(reason);
      controller.abort(reason);
    };
    const onAbort = () => giveUp(outer?.reason);
    const timer = setTimeout(() => giveUp(new DeadlineError(timeoutMs)), timeoutMs);
    outer?.addEventListener("abort", onAbort);
    (async () => work(controller.signal, () => void timer.refresh()))().then(resolve, reject).finally(release);
  });
}
