// An MCP server for tests: over stdio when it is run, and over HTTP when `serveMcp` is called.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { appendFileSync } from "node:fs";
import { createServer } from "node:http";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const TOOLS = {
  look: { readOnlyHint: true },
  save: { idempotentHint: true, destructiveHint: false },
  send: { destructiveHint: false },
  wipe: undefined,
  "odd.name": { readOnlyHint: true },
};

function mcpServer(onCall) {
  const server = new Server({ name: "test", version: "1" }, { capabilities: { tools: {} } });
  const tools = Object.entries(TOOLS).map(([name, annotations]) => ({
    name,
    annotations,
    inputSchema: { type: "object" },
  }));
  server.setRequestHandler(ListToolsRequestSchema, ({ params }) => {
    const from = Number(params?.cursor ?? 0);
    return { tools: tools.slice(from, from + 2), nextCursor: from + 2 < tools.length ? String(from + 2) : undefined };
  });
  server.setRequestHandler(CallToolRequestSchema, async ({ params }) => ({
    content: [{ type: "text", text: (await onCall(params.name, params.arguments)) ?? "done" }],
    isError: params.arguments.fail,
  }));
  return server;
}

/** Sessions are in memory, so a new server on the same port knows none of them. */
export async function serveMcp(port, onCall) {
  const sessions = new Map();
  const http = createServer(async (request, response) => {
    const id = request.headers["mcp-session-id"];
    if (id && !sessions.has(id)) return response.writeHead(404).end();
    const transport =
      sessions.get(id) ??
      new StreamableHTTPServerTransport({
        sessionIdGenerator: randomUUID,
        onsessioninitialized: (made) => sessions.set(made, transport),
      });
    if (!id) await mcpServer(onCall).connect(transport);
    await transport.handleRequest(request, response);
  });
  await once(http.listen(port, "127.0.0.1"), "listening");
  return () => void http.close().closeAllConnections();
}

if (process.argv[2] === "stdio") {
  const onCall = (name, { die }) => {
    appendFileSync("calls.log", `${name}\n`);
    if (die) process.exit(1);
    return JSON.stringify(process.env);
  };
  await mcpServer(onCall).connect(new StdioServerTransport());
}
