import type { Context } from "./context.ts";

/**
 * The source of a subscription. A generator cannot be ended while it waits, so it gets a signal,
 * which aborts as soon as the client goes.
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
