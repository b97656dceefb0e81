import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { onTestFinished } from "vitest";
import { sendJson } from "./scripted-model.ts";
import { first } from "./tenants.ts";

export const setCredential = (api, name, value, holder = {}) =>
  first(
    api,
    `mutation ($name: String!, $value: String!, $tenant: String, $subject: String) {
      setCredential(name: $name, value: $value, tenant: $tenant, subject: $subject) }`,
    { name, value, ...holder },
  );

export const removeCredential = (api, name, holder = {}) =>
  first(
    api,
    `mutation ($name: String!, $tenant: String, $subject: String) {
      removeCredential(name: $name, tenant: $tenant, subject: $subject) }`,
    { name, ...holder },
  );

export const credentialNames = async (api, holder = {}) =>
  (
    await first(
      api,
      "query ($tenant: String, $subject: String) { credentials(tenant: $tenant, subject: $subject) { name } }",
      holder,
    )
  ).map(({ name }) => name);

export const requestsOf = async (api, id) =>
  (await api.fields(id, "credentialRequests { name server link }")).credentialRequests;

export async function listening(handle) {
  const server = createServer(handle);
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/**
 * An MCP server on the official SDK. `accountOf` says whose a bearer token is, and `toolsOf` what that account has besides
 * `whoami`. A request without an account gets a 401, unless the server `listsOpenly`. A session stays with its account.
 */
export async function guardedMcp({
  accountOf,
  onCall = () => {},
  issuer = undefined,
  listsOpenly = false,
  toolsOf = () => [],
  isBusy = () => false,
}) {
  const [sessions, calls] = [new Map(), []];
  const origin = await listening(async (request, response) => {
    if (isBusy()) return sendJson(response, {}, 429);
    if (request.url.startsWith("/.well-known/"))
      return issuer && request.url.includes("oauth-protected-resource")
        ? sendJson(response, { resource: url, authorization_servers: [issuer], scopes_supported: ["notes"] })
        : sendJson(response, {}, 404);
    const token = request.headers.authorization?.replace("Bearer ", "");
    const account = token && (await accountOf(token));
    const text = request.method === "POST" ? Buffer.concat(await request.toArray()).toString() : "";
    if (!account && !(listsOpenly && !token && !text.includes("tools/call")))
      return sendJson(response, { error: `${token} is not known` }, 401, {
        "www-authenticate": issuer
          ? `Bearer resource_metadata="${origin}/.well-known/oauth-protected-resource/mcp"`
          : "Bearer",
      });
    const id = request.headers["mcp-session-id"];
    const session = id ? sessions.get(id) : await newSession(account);
    if (!session || session.account !== account) return sendJson(response, {}, session ? 403 : 404);
    request.auth = { token, clientId: account, scopes: [] };
    await session.transport.handleRequest(request, response, text ? JSON.parse(text) : undefined);
  });
  const url = `${origin}/mcp`;

  async function newSession(account) {
    const transport = new StreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (id) => sessions.set(id, { account, transport }),
    });
    const server = new Server({ name: "guarded", version: "1" }, { capabilities: { tools: {} } });
    server.setRequestHandler(ListToolsRequestSchema, () => ({
      tools: [
        { name: "whoami", inputSchema: { type: "object" }, annotations: { destructiveHint: false } },
        ...toolsOf(account),
      ],
    }));
    server.setRequestHandler(CallToolRequestSchema, async ({ params }, { authInfo: { token, clientId } }) => {
      calls.push({ account: clientId, token, ...params.arguments });
      await onCall(calls);
      return { content: [{ type: "text", text: `${clientId} with ${token}` }] };
    });
    await server.connect(transport);
    return { account, transport };
  }
  return { url, calls };
}
