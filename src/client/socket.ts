import { type Client, createClient } from "graphql-ws/client";
import { type Answer, dataOf, RequestError, refusalIn, type Transport, unreachable } from "./transport.ts";

const PING_MS = 10_000;
const ANSWER_WITHIN_MS = 5000;
/** The server's default limit. */
const STREAMS_PER_SOCKET = 100;

export interface SocketSupport {
  /** Whether WebSockets reach the server. It is undefined until that is known. */
  works: boolean | undefined;
}

/**
 * Puts subscriptions together on a WebSocket, since a browser opens only six HTTP/1.1 connections to a server. A proxy or an
 * embedding server may pass no socket on, and `overHttp` then serves. It also tells why a token was refused.
 */
export function socketSubscriptions(
  endpoint: URL,
  connectionParams: Record<string, unknown>,
  support: SocketSupport,
  overHttp: Transport["subscribe"],
): Transport["subscribe"] {
  let latest: { socket: Client; streams: number } | undefined;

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
          support.works = true;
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
    if (support.works !== false) {
      if (!latest || latest.streams === STREAMS_PER_SOCKET) latest = { socket: open(), streams: 0 };
      const shared = latest;
      shared.streams++;
      const answers = shared.socket.iterate({ query, variables: { ...variables } });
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
        if (error instanceof RequestError && error.limit !== "subscriptionsPerConnection") throw error;
        if (hasBegun) throw unreachable(endpoint, error);
      } finally {
        shared.streams--;
        signal?.removeEventListener("abort", leave);
      }
    }
    for await (const data of overHttp<Data>(query, variables, signal)) {
      support.works ??= false;
      yield data;
    }
  };
}
