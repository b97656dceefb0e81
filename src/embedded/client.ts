import { clientOver } from "../client/methods.ts";
import { RETRY_FOR_MS } from "../client/retry.ts";
import { RequestError, type Transport } from "../client/transport.ts";

/** A client inside the process. Once `closed` aborts, whatever waits or is asked of it fails, and is not tried again. */
export function hostClient(inner: Transport, closed: AbortSignal) {
  const requireOpen = () => {
    if (closed.aborted) throw new RequestError("CLOSED", "Perdure has been closed.");
  };
  const whileOpen = async <T>(work: () => Promise<T>) => {
    requireOpen();
    return work().catch((error) => requireOpen() ?? Promise.reject(error));
  };
  const transport: Transport = {
    request: (query, variables) => whileOpen(() => inner.request(query, variables)),
    upload: (bytes, options) => whileOpen(() => inner.upload(bytes, options)),
    async *subscribe<Data>(query: string, variables?: object, signal?: AbortSignal) {
      requireOpen();
      if (signal?.aborted) return;
      const leaving = new AbortController();
      const leave = () => leaving.abort();
      for (const each of [closed, signal]) each?.addEventListener("abort", leave);
      try {
        yield* inner.subscribe<Data>(query, variables, leaving.signal);
        requireOpen();
      } finally {
        for (const each of [closed, signal]) each?.removeEventListener("abort", leave);
      }
    },
  };
  return clientOver(() => transport, RETRY_FOR_MS);
}
