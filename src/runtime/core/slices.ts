/** Parsing or scanning less than this takes a few milliseconds. */
const LARGE_BYTES = 256 * 1024;

let queue: Promise<void> = Promise.resolve();

/**
 * Awaited before synchronous work on that many bytes. Each large piece of work gets a turn of the event loop to itself,
 * so timers and sockets, and with them leases and probes, are served between any two.
 */
export function waitForSlice(bytes: number): Promise<void> | undefined {
  if (bytes < LARGE_BYTES) return undefined;
  queue = queue.then(() => new Promise((resolve) => setImmediate(resolve)));
  return queue;
}
