import { type Client, createClient } from "graphql-ws/client";
import { type Answer, dataOf, failedWith, RequestError, refusalIn, type Transport, unreachable } from "./transport.ts";

const PING_MS = 10_000;
const ANSWER_WITHIN_MS = 5000;

/**
 * Puts all subscriptions on one WebSocket, since a browser opens only six HTTP/1.1 connections to a server. A proxy or an
 * embedding server may pass no socket on, and `overHttp` then serves. It also tells why a token was refused.
 */
export function socketSubscriptions(
  endpoint: URL,
  connectionParams: () => Promise<Record<string, unknown>>,
  overHttp: Transport["subscribe"],
): Transport["subscribe"] {
  let shared: Client | undefined;
  let works: boolean | undefined;

  function open(): Client {
    let silence: ReturnType<typeof setTimeout> | undefined;
    const heard = () => clearTimeout(silence);
    const expectAnswer = () => {
      silence = setTimeout(() => socket.terminate(), ANSWER_WITHIN_MS);
    };
    const socket = createClient({
      url: endpoint.href.replace(/^http/, "ws"),
      connectionParams,
      keepAlive: PING_MS,
      retryAttempts: 0,
      on: {
        connecting: expectAnswer,
        connected() {
          works = true;
          heard();
        },
        ping: (received) => received || expectAnswer(),
        message: heard,
        closed: heard,
      },
    });
    return socket;
  }

  return async function* subscribe<Data>(query: string, variables?: object, signal?: AbortSignal) {
    if (signal?.aborted) return;
    if (works !== false) {
      shared ??= open();
      const socket = shared;
      const answers = socket.iterate({ query, variables: { ...variables } });
      const leave = () => void answers.return?.();
      let hasBegun = false;
      signal?.addEventListener("abort", leave);
      try {
        for await (const answer of answers) {
          hasBegun = true;
          yield dataOf<Data>(answer as Answer);
        }
        return;
      } catch (thrown) {
        const error = Array.isArray(thrown) ? refusalIn(thrown[0]) : thrown;
        // A socket keeps the token that it was opened with.
        if (failedWith(error, "UNAUTHENTICATED") && shared === socket) shared = undefined;
        if (error instanceof RequestError) throw error;
        if (hasBegun) throw unreachable(endpoint, error);
      } finally {
        signal?.removeEventListener("abort", leave);
      }
    }
    for await (const data of overHttp<Data>(query, variables, signal)) {
      works ??= false;
      yield data;
    }
  };
}
