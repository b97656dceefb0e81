import type { Router } from "express";
import { PerdureError } from "../../../domain/core/errors.ts";
import { asObject } from "../../../domain/core/json.ts";
import { untilClosed } from "../../transport/event-stream.ts";
import type { RouteDeps } from "../../transport/http.ts";
import { answeringErrors, callerOf, protocolRouter, refusalOf, sdkFor } from "../core/routing.ts";
import { type McpSdk, mcpServer } from "./server.ts";

const PARSE_ERROR = -32700;
const SERVER_ERROR = -32000;
const LOOPBACK = ["localhost", "127.0.0.1", "[::1]"];

/** Serves MCP at `/mcp`, in the protocol's present revision and in those of 2025. */
export function mcpRoute(deps: RouteDeps, version: string): Router {
  return protocolRouter(deps)
    .all("/", async (request, response) => {
      requireListedOrigin(request.get("Origin"), deps.origins);
      const sdk = sdkFor<McpSdk>(response, "MCP", [
        "@modelcontextprotocol/server",
        "@modelcontextprotocol/server/ext/tasks",
        "@modelcontextprotocol/node",
      ]);
      const { createMcpHandler, CLIENT_CAPABILITIES_META_KEY } = sdk["@modelcontextprotocol/server"];
      const declared = asObject(asObject(asObject(request.body.params)._meta)[CLIENT_CAPABILITIES_META_KEY]);
      const options = {
        caller: callerOf(request, deps),
        version,
        canAsk: showsForms(declared.elicitation),
        closed: untilClosed(response, deps.stopping),
        refusalOf: (error: unknown) => refusalOf(error, deps),
      };
      const handler = createMcpHandler(() => mcpServer(sdk, options));
      const body = request.method === "POST" ? request.body : undefined;
      await sdk["@modelcontextprotocol/node"].toNodeHandler(handler)(request, response, body);
    })
    .use(
      answeringErrors(deps, (response, { code, message }) =>
        response.json({
          jsonrpc: "2.0",
          id: null,
          error: { code: code === "BAD_USER_INPUT" ? PARSE_ERROR : SERVER_ERROR, message },
        }),
      ),
    );
}

/** A page whose name has been rebound to this machine has the server's own host as its origin, and MCP asks that it be refused. */
function requireListedOrigin(origin: string | undefined, listed: string[]): void {
  if (origin === undefined || listed.includes(origin) || LOOPBACK.includes(URL.parse(origin)?.hostname ?? "")) return;
  throw new PerdureError("FORBIDDEN", `The origin ${origin.slice(0, 200)} is not listed in server.origins.`);
}

/** A client that names no mode of elicitation has forms. */
const showsForms = (elicitation: unknown) =>
  Boolean(elicitation) && ("form" in asObject(elicitation) || !("url" in asObject(elicitation)));
