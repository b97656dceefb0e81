import { failedWith, RequestError } from "./transport.ts";
import type { WaitOptions } from "./types.ts";

export const RETRY_FOR_MS = 30_000;
const FIRST_DELAY_MS = 100;
const DELAY_MAX_MS = 2000;

const mayPass = (error: unknown) =>
  error instanceof RequestError && (error.code === "UNAVAILABLE" || error.limit === "requestsPerSecond");

/** The delay is partly random, so that the clients of a server that restarts do not all come back at once. */
function backOff(failures: number, signal?: AbortSignal): Promise<void> {
  const delayMs = Math.min(DELAY_MAX_MS, FIRST_DELAY_MS * 2 ** failures) * (0.5 + Math.random() / 2);
  return new Promise((resolve) => {
    const done = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", done);
      resolve();
    };
    const timer = setTimeout(done, delayMs);
    signal?.addEventListener("abort", done);
  });
}

/** For a request that is safe to repeat. `isRepeat` says that an earlier attempt may have taken effect. */
export async function retrying<T>(forMs: number, attempt: (isRepeat: boolean) => Promise<T>): Promise<T> {
  const deadline = Date.now() + forMs;
  for (let failures = 0; ; failures++) {
    try {
      return await attempt(failures > 0);
    } catch (error) {
      if (!mayPass(error) || Date.now() >= deadline) throw error;
    }
    await backOff(failures);
  }
}

/** Opens a stream again whenever it breaks off or ends, until the signal aborts. */
export async function* reconnecting<T>(
  open: () => AsyncIterable<T>,
  { signal, onConnection }: WaitOptions,
): AsyncGenerator<T> {
  let failures = 0;
  let wasRefused = false;
  while (!signal?.aborted) {
    try {
      for await (const item of open()) {
        if (failures > 0) onConnection?.(true);
        [failures, wasRefused] = [0, false];
        yield item;
      }
    } catch (error) {
      // A token may have expired in the middle of the stream, so a fresh one gets a try.
      if (failedWith(error, "UNAUTHENTICATED") && !wasRefused) wasRefused = true;
      else if (!mayPass(error)) throw error;
    }
    if (signal?.aborted) return;
    if (failures === 0) onConnection?.(false);
    await backOff(failures++, signal);
  }
}
