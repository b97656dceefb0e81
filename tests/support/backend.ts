import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { sendJson } from "./scripted-model.ts";

/** An HTTP server on loopback, which keeps what it receives. */
export async function backend(answer, port = 0) {
  const requests = [];
  const server = createServer(async (incoming, response) => {
    const request = {
      method: incoming.method,
      url: incoming.url,
      headers: incoming.headers,
      body: await text(incoming),
    };
    requests.push(request);
    const body = await answer(request, response);
    if (body !== undefined) sendJson(response, JSON.stringify(body));
  });
  await once(server.listen(port, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return { requests, url: `http://127.0.0.1:${server.address().port}` };
}

export function redirect(response, location, status = 302) {
  response.writeHead(status, { location }).end();
}
