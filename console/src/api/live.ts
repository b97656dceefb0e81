import { CloseCode, createClient } from "graphql-ws";
import { useEffect, useRef } from "react";
import { mutate } from "swr";
import { create } from "zustand";
import type { Operation } from "./http.ts";
import { CallerDocument } from "./operations.ts";
import { TENANT, TOKEN, tokenWasRefused } from "./session.ts";

const RETRY_MS = 1000;
const PING_MS = 5000;
const NORMAL_CLOSURE = 1000;

let silence: number | undefined;

export const useConnectionLost = create(() => false);

function setLost(lost: boolean): void {
  if (useConnectionLost.getState() && !lost) refreshAll();
  useConnectionLost.setState(lost, true);
}

const socket = createClient({
  url: new URL("/graphql", location.href.replace(/^http/, "ws")).href,
  connectionParams: () => ({ authorization: `Bearer ${TOKEN}`, tenant: TENANT }),
  keepAlive: PING_MS,
  retryAttempts: Infinity,
  shouldRetry: () => true,
  retryWait: () => new Promise((resolve) => setTimeout(resolve, RETRY_MS)),
  on: {
    connected: () => setLost(false),
    closed(event) {
      const { code } = event as CloseEvent;
      // A refusal may be of the token. The answer to a query tells, and ends the session if so.
      if (code === CloseCode.Forbidden) void refetch(CallerDocument).then(() => setLost(true));
      else if (code !== NORMAL_CLOSURE) setLost(true);
    },
    // A server that is frozen or cut off closes nothing.
    ping(received) {
      if (!received) silence = setTimeout(() => socket.terminate(), PING_MS);
    },
    pong: () => clearTimeout(silence),
  },
});

/** Asks again for everything on the page that can change. */
export const refresh = (kind = "live") => mutate((key) => Array.isArray(key) && key[0] === kind);

export const refreshAll = () => void Promise.all([refresh(), refresh("fixed")]);

export const refetch = (operation: object) => mutate((key) => Array.isArray(key) && key[1] === String(operation));

/** Subscribes while the component is shown, and again whenever the subscription ends. */
export function useSubscription<Data, Variables>(
  operation: Operation<Data, Variables>,
  variables: NoInfer<Variables>,
  onData: (data: Data) => void,
): void {
  const latest = useRef(onData);
  latest.current = onData;
  const key = JSON.stringify(variables);
  useEffect(() => {
    let retry: number | undefined;
    let stop: (() => void) | undefined;
    const again = (errors?: unknown) => {
      if (Array.isArray(errors) && errors[0]?.extensions?.code === "UNAUTHENTICATED") tokenWasRefused();
      if (stop) retry = setTimeout(start, 3 * RETRY_MS);
    };
    const start = () => {
      stop = socket.subscribe<Data>(
        { query: String(operation), variables: JSON.parse(key) },
        { next: ({ data }) => data && latest.current(data), error: again, complete: again },
      );
    };
    start();
    return () => {
      const last = stop;
      stop = undefined;
      clearTimeout(retry);
      last?.();
    };
  }, [operation, key]);
}
