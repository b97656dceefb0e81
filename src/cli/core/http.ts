import { request as httpRequest, type IncomingMessage } from "node:http";
import { request as httpsRequest } from "node:https";
import { Readable } from "node:stream";

/** This stands in for `fetch`, which gives up after five minutes, because a rebuild can take longer. */
export async function send(url: URL, { method, headers, body, signal }: RequestInit): Promise<IncomingMessage> {
  const bytes = body instanceof Blob ? Buffer.from(await body.arrayBuffer()) : body;
  const options = {
    method,
    headers: Object.fromEntries(new Headers(headers)),
    agent: false,
    ...(signal && { signal }),
  };
  return new Promise((resolve, reject) => {
    (url.protocol === "https:" ? httpsRequest : httpRequest)(url, options, resolve).on("error", reject).end(bytes);
  });
}

export const asResponse = (message: IncomingMessage): Response =>
  new Response(Readable.toWeb(message) as ReadableStream, {
    status: message.statusCode ?? 500,
    headers: { "Content-Type": message.headers["content-type"] ?? "" },
  });
