import { once } from "node:events";
import type { ServerResponse } from "node:http";

export const KEEP_ALIVE_MS = 10_000;

/** Proxies and compressing middleware would otherwise hold a stream's events back. */
export const UNBUFFERED = { "cache-control": "no-store, no-transform", "x-accel-buffering": "no" };

/**
 * For a response that may last for days. The signal aborts when the client has gone. When the server stops, the connection
 * is cut rather than ended, so that no client takes what it has for the whole.
 */
export function untilClosed(response: ServerResponse, stopping: AbortSignal): AbortSignal {
  const closed = new AbortController();
  const cut = () => response.destroy();
  stopping.addEventListener("abort", cut);
  const onClose = () => {
    stopping.removeEventListener("abort", cut);
    closed.abort();
  };
  if (response.closed) onClose();
  else response.once("close", onClose);
  if (stopping.aborted) cut();
  return closed.signal;
}

/** Sends events that are already encoded, no faster than the client reads them. */
export async function sendEventStream(
  response: ServerResponse,
  events: AsyncIterable<string>,
  closed: AbortSignal,
): Promise<void> {
  response.writeHead(200, { "content-type": "text/event-stream", ...UNBUFFERED }).flushHeaders();
  const keepAlive = setInterval(() => response.write(":\n\n"), KEEP_ALIVE_MS);
  try {
    for await (const event of events) {
      if (closed.aborted) return;
      if (!response.write(event)) await once(response, "drain", { signal: closed }).catch(() => {});
    }
  } finally {
    clearInterval(keepAlive);
  }
  response.end();
}
