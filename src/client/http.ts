import { createParser } from "eventsource-parser";
import { type SocketSupport, socketSubscriptions } from "./socket.ts";
import { type Answer, dataOf, RequestError, refusalIn, type Transport, unreachable } from "./transport.ts";
import type { Attachment } from "./types.ts";

export interface ConnectionOptions {
  /** The server's base address. In a browser it may be relative. */
  url: string | URL;
  /** A function is asked for each request, so it can renew a token. */
  token: string | (() => string | Promise<string>);
  tenant?: string | undefined;
  /** The person for whom a relay's token acts. */
  onBehalfOf?: string | undefined;
  fetch?: ((url: URL, init: RequestInit) => Promise<Response>) | undefined;
  /** Called with the count, when an answer says that its lists leave out damaged streams. */
  onDamage?: ((damagedStreams: number) => void) | undefined;
}

/** The server writes to an idle stream every 10 s. One that is frozen or cut off closes nothing. */
const SILENCE_MAX_MS = 25_000;

/** Gives a function for the transport of the present token. It is the same one for as long as the token is. */
export function httpTransports(options: ConnectionOptions): () => Promise<Transport> {
  const endpoint = endpointAt(options.url);
  const sockets: SocketSupport = { works: "WebSocket" in globalThis && !options.fetch ? undefined : false };
  let last: { token: string; transport: Transport } | undefined;
  const tokenNow = async () => (typeof options.token === "function" ? options.token() : options.token);
  return async () => {
    // A function that fetches its token fails with a TypeError while the network is down.
    const token = await tokenNow().catch((error) =>
      Promise.reject(error instanceof TypeError ? unreachable(endpoint, error) : error),
    );
    if (!last || last.token !== token)
      last = { token, transport: httpTransport(endpoint, `Bearer ${token}`, options, sockets) };
    return last.transport;
  };
}

/** Aborts a request when the caller's signal does, or when something that `inTime` waits for takes too long. */
function watchdog(outer: AbortSignal | undefined) {
  const leaving = new AbortController();
  const leave = () => {
    outer?.removeEventListener("abort", leave);
    leaving.abort();
  };
  if (outer?.aborted) leave();
  else outer?.addEventListener("abort", leave);
  const inTime = <T>(waiting: Promise<T>) => {
    const silence = setTimeout(() => leaving.abort(new Error("it has gone silent")), SILENCE_MAX_MS);
    return waiting.finally(() => clearTimeout(silence));
  };
  return { signal: leaving.signal, inTime, leave };
}

function httpTransport(
  endpoint: URL,
  authorization: string,
  options: ConnectionOptions,
  sockets: SocketSupport,
): Transport {
  const { tenant, onBehalfOf, fetch: send = (url, init) => fetch(url, init) } = options;
  const lost = (error: unknown) => Promise.reject(unreachable(endpoint, error));
  const identity = {
    Authorization: authorization,
    ...(tenant !== undefined && { "Perdure-Tenant": encodeURIComponent(tenant) }),
    ...(onBehalfOf !== undefined && { "Perdure-On-Behalf-Of": encodeURIComponent(onBehalfOf) }),
  };

  async function post(url: URL, body: string | Blob, own: Record<string, string>, signal?: AbortSignal) {
    // This throws for a token that no header can carry, which is no reason to try again.
    const headers = new Headers({ ...identity, ...own });
    return send(url, { method: "POST", body, headers, ...(signal && { signal }) }).catch(lost);
  }

  const operate = (query: string, variables: object | undefined, Accept: string, signal?: AbortSignal) =>
    post(endpoint, JSON.stringify({ query, variables }), { "Content-Type": "application/json", Accept }, signal);

  async function* overHttp<Data>(query: string, variables?: object, outer?: AbortSignal): AsyncGenerator<Data> {
    const { signal, inTime, leave } = watchdog(outer);
    try {
      const response = await inTime(operate(query, variables, "text/event-stream", signal));
      if (!response.body || !response.headers.get("Content-Type")?.startsWith("text/event-stream"))
        return yield dataOf(await jsonIn<Answer>(endpoint, response, "data"));
      const events: { event?: string | undefined; data: string }[] = [];
      const parser = createParser({ onEvent: (event) => events.push(event) });
      const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
      while (true) {
        const { done, value } = await inTime(reader.read()).catch(lost);
        if (done) throw unreachable(endpoint);
        parser.feed(value);
        for (const { event, data } of events.splice(0)) {
          if (event === "complete" || outer?.aborted) return;
          yield dataOf(JSON.parse(data));
        }
      }
    } catch (error) {
      if (!outer?.aborted) throw error;
    } finally {
      leave();
    }
  }

  return {
    async request(query, variables, bounded) {
      const watch = bounded && watchdog(bounded.signal);
      const asking = operate(query, variables, "application/json", watch?.signal).then((response) =>
        jsonIn<Answer>(endpoint, response, "data"),
      );
      const answer = await (watch?.inTime(asking).finally(watch.leave) ?? asking);
      if (answer.extensions?.damagedStreams) options.onDamage?.(Number(answer.extensions.damagedStreams));
      return dataOf(answer);
    },
    subscribe: socketSubscriptions(endpoint, { authorization, tenant, onBehalfOf }, sockets, overHttp),
    async upload(bytes, { type = bytes.type, ...about }) {
      const given = Object.entries(about).filter((entry): entry is [string, string] => entry[1] !== undefined);
      const url = new URL(`files?${new URLSearchParams(given)}`, endpoint);
      const response = await post(url, bytes, { "Content-Type": type || "application/octet-stream" });
      return jsonIn<Attachment>(endpoint, response, "id");
    },
  };
}

/** Reads an answer that should have that field, and throws what it says instead. */
export async function jsonIn<Body extends object>(endpoint: URL, response: Response, field: keyof Body): Promise<Body> {
  const { status } = response;
  const body = await response
    .json()
    .then(Object, (error) => (error instanceof SyntaxError ? {} : Promise.reject(unreachable(endpoint, error))));
  if (body.errors?.[0]?.extensions?.code) throw refusalIn(body.errors[0]);
  if (body[field]) return body;
  if (status >= 502 && status <= 504) throw unreachable(endpoint, { message: `HTTP ${status}` });
  throw new RequestError("BAD_RESPONSE", `${endpoint} is not a Perdure server (HTTP ${status}).`);
}

export function endpointAt(base: string | URL): URL {
  const address = `${String(base).replace(/\/*(\/graphql\/*)?$/, "")}/graphql`;
  const page = (globalThis as { location?: { href: string } }).location?.href;
  if (base !== undefined && URL.canParse(address, page) && new URL(address, page).protocol.startsWith("http"))
    return new URL(address, page);
  throw new RequestError("BAD_USER_INPUT", `"${base}" is not a URL such as http://127.0.0.1:4000.`);
}
