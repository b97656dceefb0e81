import type { Clock } from "./clock.ts";

export class DeadlineError extends Error {
  override readonly name = "TimeoutError";

  constructor(timeoutMs: number) {
    super(`No answer within ${timeoutMs} ms.`);
  }
}

/** Its signal is made only when it is asked for, since that takes longer than a simple call does. */
export type Abortable = Pick<AbortController, "signal">;

/** A plain object for users' code, which may spread it. */
export const withSignal = (abortable: Abortable): Abortable => ({
  get signal() {
    return abortable.signal;
  },
});

interface Controls {
  /** Starts the time anew, for work that shows progress. */
  renew(): void;
  /** Stops waiting and aborts the work, as the deadline would. */
  giveUp(reason: unknown): void;
}

/**
 * Gives the work a signal that aborts at the deadline or with `outer`, and stops waiting for it then,
 * whether or not it heeds the signal.
 */
export function withDeadline<T>(
  clock: Clock,
  timeoutMs: number,
  outer: AbortSignal | undefined,
  work: (signal: AbortSignal, renew: () => void) => T | Promise<T>,
): Promise<T> {
  return underDeadline(clock, timeoutMs, outer, ({ signal }, { renew }) => work(signal, renew));
}

/** Like `withDeadline`, for work that may not need its signal. `aborting` runs the signal's listeners. */
export function underDeadline<T>(
  clock: Clock,
  timeoutMs: number,
  outer: AbortSignal | undefined,
  work: (abortable: Abortable, controls: Controls) => T | Promise<T>,
  aborting = (abort: () => void) => abort(),
): Promise<T> {
  return new Promise((resolve, reject) => {
    outer?.throwIfAborted();
    const controller = new AbortController();
    let isOver = false;
    const release = () => {
      isOver = true;
      cancel();
      outer?.removeEventListener("abort", onAbort);
    };
    const giveUp = (reason: unknown) => {
      if (isOver) return;
      release();
      reject(reason);
      aborting(() => controller.abort(reason));
    };
    const onAbort = () => giveUp(outer?.reason);
    const startTimer = () => clock.setTimer(timeoutMs, () => giveUp(new DeadlineError(timeoutMs)));
    let cancel = startTimer();
    const renew = () => {
      cancel();
      if (!isOver) cancel = startTimer();
    };
    outer?.addEventListener("abort", onAbort);
    void (async () => {
      try {
        resolve(await work(controller, { renew, giveUp }));
      } catch (error) {
        reject(error);
      }
      release();
    })();
  });
}
