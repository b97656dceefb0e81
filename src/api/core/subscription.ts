import type { Context } from "./context.ts";

/**
 * Wraps the source of a subscription, and authenticates the client again for each update. A generator cannot be ended
 * while it waits, so it gets a signal that aborts when the client leaves.
 */
export function subscription<T>(
  context: Context,
  source: (signal: AbortSignal) => AsyncIterator<T>,
): AsyncIterableIterator<T> {
  const leaving = new AbortController();
  const iterator = source(leaving.signal);
  const close = async (): Promise<IteratorResult<T>> => {
    leaving.abort();
    await iterator.return?.();
    return { done: true, value: undefined };
  };
  return {
    async next() {
      try {
        const update = await iterator.next();
        if (leaving.signal.aborted) return { done: true, value: undefined };
        await context.renew();
        return update;
      } catch (error) {
        await close();
        throw error;
      }
    },
    return: close,
    [Symbol.asyncIterator]() {
      return this;
    },
  };
}
