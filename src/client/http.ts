import { createParser } from "eventsource-parser";
import { socketSubscriptions } from "./socket.ts";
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

export function httpTransport(options: ConnectionOptions): Transport {
  const { tenant, onBehalfOf, token, fetch: send = (url, init) => fetch(url, init) } = options;
  const endpoint = endpointAt(options.url);
  const authorization = async () => `Bearer ${typeof token === "function" ? await token() : token}`;
  const lost = (error: unknown) => Promise.reject(unreachable(endpoint, error));

  async function post(url: URL, body: string | Blob, headers: Record<string, string>, signal?: AbortSignal) {
    const identity = {
      // A function that fetches its token fails with a TypeError while the network is down.
      Authorization: await authorization().catch((error) =>
        error instanceof TypeError ? lost(error) : Promise.reject(error),
      ),
      ...(tenant !== undefined && { "Perdure-Tenant": encodeURIComponent(tenant) }),
      ...(onBehalfOf !== undefined && { "Perdure-On-Behalf-Of": encodeURIComponent(onBehalfOf) }),
    };
    // This throws for a token that no header can carry, which is no reason to try again.
    const all = new Headers({ ...identity, ...headers });
    return send(url, { method: "POST", body, headers: all, ...(signal && { signal }) }).catch(lost);
  }

  const operate = (query: string, variables: object | undefined, accept: string, signal?: AbortSignal) =>
    post(
      endpoint,
      JSON.stringify({ query, variables }),
      { "Content-Type": "application/json", Accept: accept },
      signal,
    );

  async function* overHttp<Data>(query: string, variables?: object, signal?: AbortSignal): AsyncGenerator<Data> {
    const leaving = new AbortController();
    const leave = () => leaving.abort();
    const inTime = async <T>(waiting: Promise<T>) => {
      const silence = setTimeout(() => leaving.abort(new Error("it has gone silent")), SILENCE_MAX_MS);
      return waiting.finally(() => clearTimeout(silence));
    };
    if (signal?.aborted) return;
    signal?.addEventListener("abort", leave);
    try {
      const response = await inTime(operate(query, variables, "text/event-stream", leaving.signal));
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
          if (event === "complete" || signal?.aborted) return;
          yield dataOf(JSON.parse(data));
        }
      }
    } catch (error) {
      if (!signal?.aborted) throw error;
    } finally {
      signal?.removeEventListener("abort", leave);
      leave();
    }
  }

  const parameters = async () => ({ authorization: await authorization(), tenant, onBehalfOf });
  return {
    async request(query, variables) {
      const answer = await jsonIn<Answer>(endpoint, await operate(query, variables, "application/json"), "data");
      if (answer.extensions?.damagedStreams) options.onDamage?.(Number(answer.extensions.damagedStreams));
      return dataOf(answer);
    },
    subscribe:
      "WebSocket" in globalThis && !options.fetch ? socketSubscriptions(endpoint, parameters, overHttp) : overHttp,
    async upload(bytes, { type = bytes.type, ...about }) {
      const given = Object.entries(about).filter((entry): entry is [string, string] => entry[1] !== undefined);
      const url = new URL(`files?${new URLSearchParams(given)}`, endpoint);
      return jsonIn<Attachment>(
        endpoint,
        await post(url, bytes, { "Content-Type": type || "application/octet-stream" }),
        "id",
      );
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
