import { once, setMaxListeners } from "node:events";
import type { IncomingMessage, Server, ServerResponse } from "node:http";
import type { Duplex } from "node:stream";
import type { Router } from "express";
import express, { type Express } from "express";
import type { GraphQLSchema } from "graphql";
import type { Backend } from "../core/backend.ts";
import { rateLimit } from "../core/rate-limit.ts";
import { authenticateRequest, credentialsIn, httpTransport, type RouteDeps } from "./http.ts";
import { localTransport, type Upload } from "./local.ts";
import { type Monitor, monitoring } from "./monitoring.ts";
import { pages } from "./pages.ts";
import { websocketTransport } from "./websocket.ts";

export const CLOSE_TIMEOUT_MS = 2000;
const NO_API = {
  message: 'This process does not have the role "api". Ask one that has.',
  extensions: { code: "UNAVAILABLE" },
};

export type Routes = Record<string, (deps: RouteDeps) => Router>;

interface Api {
  backend: Backend;
  schema: GraphQLSchema;
  routes: Routes;
  upload: Upload;
}

interface WebOptions {
  origins: string[];
  /** The folder of the built pages. With none, no page is served. */
  assets: string | undefined;
}

export type Upgrade = (request: IncomingMessage, socket: Duplex, head: Buffer) => void;

/** All that a process serves, for any HTTP server to call. */
export interface Web {
  handler(request: IncomingMessage, response: ServerResponse, next?: (error?: unknown) => void): void;
  /** A process with no API takes no WebSocket. */
  upgrade: Upgrade | undefined;
  /** Whether the request is for one of the API's paths. */
  serves(request: IncomingMessage): boolean;
  /** Aborts when `stop` is called. */
  stopping: AbortSignal;
  /** Cuts the streams and the sockets, and stops once `drained` says that no request is left. */
  stop(drained: Promise<unknown>): Promise<void>;
}

export async function createWeb(monitor: Monitor, api: Api | undefined, options: WebOptions): Promise<Web> {
  const stopping = new AbortController();
  setMaxListeners(0, stopping.signal);
  const app = express().disable("x-powered-by").disable("etag").use(monitoring(monitor));
  const transports = api && (await addApi(app, api, options, stopping.signal));
  if (!transports) app.use("/graphql", (_request, response) => response.status(503).json({ errors: [NO_API] }));
  return {
    handler: app,
    stopping: stopping.signal,
    serves: ({ url = "" }) =>
      ["/graphql", ...Object.keys(api?.routes ?? {})].some((path) => `${url.split("?")[0]}/`.startsWith(`${path}/`)),
    upgrade: transports?.websocket.upgrade,
    async stop(drained) {
      stopping.abort();
      await Promise.all([transports?.websocket.stop(), drained]);
      await transports?.http.stop();
    },
  };
}

/** Gives a server that is listening over to the web. Returns a function that stops both. */
export function serveOn(server: Server, web: Web): () => Promise<void> {
  server.removeAllListeners("request").on("request", web.handler);
  if (web.upgrade) server.on("upgrade", web.upgrade);
  return async () => {
    const force = setTimeout(() => server.closeAllConnections(), CLOSE_TIMEOUT_MS);
    await web.stop(once(server.close(), "close"));
    clearTimeout(force);
  };
}

async function addApi(app: Express, api: Api, { origins, assets }: WebOptions, stopping: AbortSignal) {
  const { backend, schema, routes } = api;
  const deps = { schema, backend, origins, stopping, checkRate: rateLimit(backend.limits) };
  const http = await httpTransport(deps);
  app.use("/graphql", http.router);
  const { limits, logger, clock } = backend;
  const given: RouteDeps = {
    ...{ schema, origins, limits, logger, clock, stopping },
    authenticate: authenticateRequest(deps),
    transportFor: (request) => localTransport(api, credentialsIn(request)),
  };
  for (const [path, route] of Object.entries(routes)) app.use(path, route(given));
  if (assets !== undefined) app.use(pages(assets));
  return { http, websocket: websocketTransport(deps) };
}
