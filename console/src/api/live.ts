import { createClient } from "graphql-ws";
import { useEffect, useRef, useSyncExternalStore } from "react";
import { mutate } from "swr";
import type { Operation } from "./http.ts";
import { savedToken } from "./session.ts";

const RETRY_MS = 1000;
const PING_MS = 5000;

let isLost = false;
let silence: number | undefined;
const watchers = new Set<() => void>();

function setLost(lost: boolean): void {
  if (isLost && !lost) void Promise.all([refresh(), refresh("fixed")]);
  isLost = lost;
  for (const watcher of watchers) watcher();
}

const socket = createClient({
  url: new URL("/graphql", location.href.replace(/^http/, "ws")).href,
  connectionParams: () => ({ authorization: `Bearer ${savedToken()}` }),
  keepAlive: PING_MS,
  retryAttempts: Infinity,
  shouldRetry: () => true,
  retryWait: () => new Promise((resolve) => setTimeout(resolve, RETRY_MS)),
  on: {
    connected: () => setLost(false),
    closed: () => setLost(true),
    // A server that is frozen or cut off closes nothing.
    ping(received) {
      if (!received) silence = setTimeout(() => socket.terminate(), PING_MS);
    },
    pong: () => clearTimeout(silence),
  },
});

/** Asks again for everything on the page that can change. */
export const refresh = (kind = "live") => mutate((key) => Array.isArray(key) && key[0] === kind);

export function useConnectionLost(): boolean {
  const watch = (watcher: () => void) => {
    watchers.add(watcher);
    return () => watchers.delete(watcher);
  };
  return useSyncExternalStore(watch, () => isLost);
}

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
    const again = () => {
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

/** Drops what was fetched once, and fetches it again where it is shown. */
export const dropFixedQueries = () => mutate((key) => Array.isArray(key) && key[0] === "fixed", undefined);
