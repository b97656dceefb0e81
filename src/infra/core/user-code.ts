import { AsyncLocalStorage } from "node:async_hooks";
import { messageOf } from "../../domain/core/errors.ts";
import type { Clock } from "../../runtime/core/clock.ts";
import { type Abortable, underDeadline } from "../../runtime/core/deadline.ts";

/** An error that user code raised outside its own promise, as a stream with no `error` listener does. */
export class StrayError extends Error {
  override readonly name = "StrayError";

  constructor(cause: unknown) {
    super(messageOf(cause), { cause });
  }
}

interface UserCode {
  /** The name in the server's log, such as "tool call <id>". */
  name: string;
  /** Rejects the promise that waits for the code, unless it has settled already. */
  fail(error: unknown): void;
}

const thrownByUserCode = new WeakSet<object>();

/** User code handles a task's text, so the message of such an error may quote it. */
export function isFromUserCode(error: unknown): boolean {
  return error instanceof StrayError || thrownByUserCode.has(Object(error));
}

/** This is created only on demand, since before Node.js 24 it slows every promise in the process. */
let running: AsyncLocalStorage<UserCode> | undefined;

/** Gives a function that names the user code which began whatever is running, even if that code has returned since. */
export function traceUserCode(): () => UserCode | undefined {
  running ??= new AsyncLocalStorage<UserCode>();
  return () => running?.getStore();
}

const runAs = <T>(code: UserCode, work: () => T): T => (running ? running.run(code, work) : work());

let nextTurn: Promise<void> | undefined;

/**
 * Waits one more turn of the event loop, since Node.js reports an unhandled rejection only after the current one. All who
 * wait share one promise, so that they go on side by side, which suits the processor's caches.
 */
async function settled<T>(work: T | Promise<T>): Promise<T> {
  const result = await work;
  if (!running) return result;
  nextTurn ??= new Promise((resolve) =>
    setImmediate(() => {
      nextTurn = undefined;
      resolve();
    }),
  );
  await nextTurn;
  return result;
}

/** Runs work under a deadline, so that errors from its timers, streams and listeners can be traced back to it. */
export function runUserCode<T>(
  clock: Clock,
  name: string,
  timeoutMs: number,
  outer: AbortSignal | undefined,
  work: (abortable: Abortable) => T | Promise<T>,
): Promise<T> {
  const code: UserCode = { name, fail() {} };
  return underDeadline(
    clock,
    timeoutMs,
    outer,
    (abortable, { giveUp }) => {
      code.fail = (error) => giveUp(new StrayError(error));
      return runAs(code, () => settled(work(abortable)));
    },
    // What the work's own abort listeners throw is traced to it as well.
    (abort) => runAs(code, abort),
  );
}

/** Wraps a function of the config that is not a tool, so that a stray error of its own rejects its call. */
export function traced<Args extends unknown[], T>(name: string, code: (...args: Args) => T | Promise<T>) {
  return (...args: Args) =>
    new Promise<T>((resolve, reject) => {
      const fail = (error: unknown) => reject(new StrayError(error));
      runAs({ name, fail }, async () => code(...args)).then(resolve, (error) => {
        thrownByUserCode.add(Object(error));
        reject(error);
      });
    });
}

/** Wraps a function whose stray errors are only logged. When Node.js reports one is a matter of timing. */
export function tolerating<Args extends unknown[], T>(name: string, code: (...args: Args) => T) {
  return (...args: Args) => runAs({ name, fail() {} }, () => code(...args));
}
