import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { mediaTypeEssence } from "@modelcontextprotocol/sdk/shared/mediaType.js";
import type { RequestId } from "@modelcontextprotocol/sdk/types.js";
import { createParser } from "eventsource-parser";
import { LRUCache } from "lru-cache";
import { messageOf } from "../../../domain/core/errors.ts";
import { upTo } from "../../../runtime/core/cache-size.ts";
import { readUpTo } from "../../http/body.ts";
import { fetchOnce } from "../../http/fetch.ts";
import { ANSWER_MAX_BYTES, lost, safeToParse, TOO_LONG } from "./messages.ts";

const ERROR_MAX_BYTES = 64 * 1024;
/** The stream of a server's notifications stays open for good, so this limit applies to each message. */
const NOTIFICATION_MAX_BYTES = 4 * 1024 * 1024;

/** What is read here of a message that the SDK sends. */
type Sent = { id?: RequestId; method?: string; params?: { requestId: RequestId } };

/**
 * The SDK's transport reads answers of any size, and lets a request whose stream has ended wait for ever. This one
 * fails just that request, unless its stream can be resumed. `onBreak` is called when the stream of notifications
 * breaks off, as it does when the server goes away.
 */
export function httpTransport(
  url: string,
  headers: Record<string, string>,
  onBreak: () => void,
): StreamableHTTPClientTransport {
  /** By the id of the last event, the requests whose streams the SDK is about to resume. */
  const resumable = new LRUCache<string, RequestId>(upTo(10_000));
  /** The requests whose answers are being waited for. */
  const open = new Map<RequestId, AbortController>();

  async function send(address: string | URL, init: RequestInit = {}): Promise<Response> {
    const lastEventId = new Headers(init.headers).get("last-event-id") ?? "";
    const resumed = resumable.get(lastEventId);
    resumable.delete(lastEventId);
    const { id: sentId, method, params }: Sent = typeof init.body === "string" ? JSON.parse(init.body) : {};
    // The SDK only tells the server, and would keep the connection to one that never answers.
    if (method === "notifications/cancelled" && params) open.get(params.requestId)?.abort();
    const id = resumed ?? (method ? sentId : undefined);
    if (id !== undefined) return answerTo(id, address, init, resumed !== undefined);

    const isListening = init.method === "GET";
    // A notification has no timeout of its own, so Node's applies.
    const response = await (isListening ? fetchOnce : fetch)(address, init);
    if (!response.ok) return withBoundedBody(response);
    if (!isListening || !response.body) return response;
    return new Response(ReadableStream.from(notifications(response.body)), response);
  }

  async function* notifications(body: ReadableStream<Uint8Array>) {
    try {
      yield* relayed(body, NOTIFICATION_MAX_BYTES, "message");
    } catch (error) {
      onBreak();
      throw error;
    }
  }

  async function answerTo(id: RequestId, address: string | URL, init: RequestInit, resumes: boolean) {
    const stop = new AbortController();
    open.set(id, stop);
    const giveUp = (why: string) => resumes && transport.onmessage?.(lost(id, why));
    let isStreaming = false;
    try {
      const response = await fetchOnce(address, { ...init, signal: stop.signal }).catch((error) => {
        giveUp("it could not be resumed");
        throw error;
      });
      if (!response.ok) {
        giveUp(`it could not be resumed (HTTP ${response.status})`);
        return await withBoundedBody(response);
      }
      if (!response.body) return response;
      if (response.status === 202) throw new Error("The request was accepted, and no answer was given.");
      isStreaming = mediaTypeEssence(response.headers.get("content-type")) === "text/event-stream";
      if (isStreaming) return new Response(ReadableStream.from(watched(response.body, id, stop.signal)), response);
      const { text, whole } = await readUpTo(response, ANSWER_MAX_BYTES);
      return whole ? new Response(safeToParse(text), response) : Response.json(lost(id, TOO_LONG));
    } finally {
      if (!isStreaming) open.delete(id);
    }
  }

  /** Ends the stream with an error for its request. That comes after any real answer, and the SDK heeds only the first. */
  async function* watched(body: ReadableStream<Uint8Array>, id: RequestId, stopped: AbortSignal) {
    let lastEventId: string | undefined;
    let why = "its stream ended";
    try {
      yield* relayed(body, ANSWER_MAX_BYTES, "stream", (eventId) => {
        lastEventId = eventId;
      });
    } catch (error) {
      why = `its stream broke off (${messageOf(error)})`;
      if (error instanceof RangeError) lastEventId = undefined;
    } finally {
      open.delete(id);
    }
    // Nobody waits for this result. Without one, the SDK would resume the stream.
    if (stopped.aborted) yield eventOf({ jsonrpc: "2.0", id, result: {} });
    else if (lastEventId) resumable.set(lastEventId, id);
    else yield eventOf(lost(id, why));
  }

  const transport = new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers }, fetch: send });
  // The SDK's client calls this before its own handler.
  transport.onclose = () => {
    for (const stop of open.values()) stop.abort();
  };
  return transport;
}

const eventOf = (message: object) => Buffer.from(`data: ${JSON.stringify(message)}\n\n`);

async function withBoundedBody(response: Response): Promise<Response> {
  return response.body ? new Response((await readUpTo(response, ERROR_MAX_BYTES)).text, response) : response;
}

/** A stream's events, each safe for the SDK to parse. Throws a `RangeError` past the limit. */
async function* relayed(
  body: ReadableStream<Uint8Array>,
  maxBytes: number,
  per: "stream" | "message",
  onId: (eventId: string) => void = () => {},
): AsyncGenerator<Uint8Array> {
  const lines: string[] = [];
  let bytes = 0;
  const parser = createParser({
    onEvent(event) {
      if (per === "message") bytes = 0;
      if (event.id) onId(event.id);
      if (event.id) lines.push(`id: ${event.id}\n`);
      if (event.event) lines.push(`event: ${event.event}\n`);
      lines.push(`data: ${safeToParse(event.data).replaceAll("\n", "\ndata: ")}\n\n`);
    },
    onRetry: (ms) => lines.push(`retry: ${ms}\n`),
  });
  const decoder = new TextDecoder();
  for await (const chunk of body) {
    bytes += chunk.length;
    if (bytes > maxBytes) throw new RangeError(`it is longer than ${maxBytes} bytes`);
    parser.feed(decoder.decode(chunk, { stream: true }));
    if (lines.length > 0) yield Buffer.from(lines.splice(0).join(""));
  }
}
