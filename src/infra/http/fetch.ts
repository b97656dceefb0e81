type Dispatcher = NonNullable<RequestInit["dispatcher"]>;

/** Where Node's `fetch` keeps the dispatcher of the process. The number is that of the interface which it speaks. */
const SHARED_DISPATCHER = Symbol.for(
  `undici.globalDispatcher.${Number.parseInt(process.versions.undici ?? "0", 10) >= 8 ? 2 : 1}`,
);

/** Goes through the process's own dispatcher, so that a proxy which is set there still applies. */
const untimed: Pick<Dispatcher, "dispatch"> = {
  dispatch(options, handler) {
    const shared: Dispatcher = Reflect.get(globalThis, SHARED_DISPATCHER);
    return shared.dispatch({ ...options, headersTimeout: 0, bodyTimeout: 0 }, handler);
  },
};

/**
 * Node's `fetch` gives up on a server that is silent for 300 s, and takes the headers along to wherever a redirect
 * points. This one waits until the signal aborts, and leaves redirects to its caller.
 */
export function fetchOnce(url: string | URL, init: RequestInit): Promise<Response> {
  return fetch(url, { ...init, redirect: "manual", dispatcher: untimed as Dispatcher });
}

export const REDIRECTS_MAX = 5;
const REDIRECT_STATUSES = [301, 302, 303, 307, 308];

export function redirectOf({ status, headers }: Response, from: URL): URL | null {
  const location = REDIRECT_STATUSES.includes(status) && headers.get("location");
  return location ? URL.parse(location, from.href) : null;
}

/** Whether credentials may follow a redirect: to the same origin, or to its HTTPS form. */
export function mayForwardCredentials(from: URL, to: URL): boolean {
  return to.origin === from.origin || to.origin === `https://${from.host}`;
}
