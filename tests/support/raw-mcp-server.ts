import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { sendJson } from "./scripted-model.ts";

export const textResult = (text) => ({ content: [{ type: "text", text }] });

/**
 * A double of an MCP server over HTTP, for what the SDK's server will not send. `onCall` gives a result, or writes the
 * response itself. `onResume` answers a GET that resumes a stream, and `onListen` one that asks for news.
 */
export async function rawMcpServer({ tools = [], onCall = () => textResult("done"), onResume, onListen, port = 0 }) {
  const methods = [];
  const gateway = { down: false };
  const server = createServer(async (request, response) => {
    // With no connection kept, a call after `stop` is refused rather than cut off.
    response.setHeader("connection", "close");
    if (gateway.down) return response.writeHead(503).end();
    if (request.headers["last-event-id"] && onResume) return onResume(response);
    if (request.method === "GET" && onListen) return onListen(response);
    if (request.method !== "POST") return response.writeHead(405).end();
    const { id, method, params } = await json(request);
    methods.push(method);
    if (id === undefined) return response.writeHead(202).end();
    const answers = {
      initialize: () => ({ ...params, capabilities: { tools: {} }, serverInfo: { name: "double", version: "1" } }),
      ping: () => ({}),
      "tools/list": () => ({ tools, nextCursor: null }),
      "tools/call": () => onCall(params, response, id),
    };
    const result = await answers[method]();
    if (result) sendJson(response, { jsonrpc: "2.0", id, result }, 200, { "mcp-session-id": "session" });
  });
  await once(server.listen(port, "127.0.0.1"), "listening");
  const stop = () => void server.close().closeAllConnections();
  onTestFinished(stop);
  return { url: `http://127.0.0.1:${server.address().port}/mcp`, port: server.address().port, methods, gateway, stop };
}
