import { once } from "node:events";
import type { Server } from "node:http";
import type { Router } from "express";
import type { GraphQLSchema } from "graphql";
import type { Backend } from "../core/backend.ts";
import { rateLimit } from "../core/rate-limit.ts";
import { authenticateRequest, httpTransport, type RouteDeps } from "./http.ts";
import { type Monitor, monitoring } from "./monitoring.ts";
import { pages } from "./pages.ts";
import { websocketTransport } from "./websocket.ts";
import "reflect-metadata";
import express, { type Express } from "express";

const CLOSE_TIMEOUT_MS = 2000;
const NO_API = {
  message: 'This process does not have the role "api". Ask one that has.',
  extensions: { code: "UNAVAILABLE" },
};

export type Routes = Record<string, (deps: RouteDeps) => Router>;

interface Api {
  backend: Backend;
  schema: GraphQLSchema;
  routes: Routes;
}

interface WebOptions {
  origins: string[];
  /** The folder of the built pages. */
  assets: string;
}

/** Serves monitoring and the API, if any, on a server that is listening. Returns a function that stops it. */
export async function serveHttp(server: Server, monitor: Monitor, api: Api | undefined, web: WebOptions) {
  const app = express().disable("x-powered-by").disable("etag").use(monitoring(monitor));
  const transports = api && (await addApi(app, server, api, web));
  if (!transports) app.use("/graphql", (_request, response) => response.status(503).json({ errors: [NO_API] }));
  server.removeAllListeners("request").on("request", app);

  return async (): Promise<void> => {
    const closed = once(server.close(), "close");
    const force = setTimeout(() => server.closeAllConnections(), CLOSE_TIMEOUT_MS);
    await Promise.all([transports?.websocket.stop(), closed]);
    clearTimeout(force);
    await transports?.http.stop();
  };
}

async function addApi(app: Express, server: Server, { backend, schema, routes }: Api, { origins, assets }: WebOptions) {
  const deps = { schema, backend, origins, checkRate: rateLimit(backend.limits) };
  const http = await httpTransport(deps);
  app.use("/graphql", http.router);
  const { limits, logger, clock } = backend;
  const given = { schema, origins, limits, logger, clock, authenticate: authenticateRequest(deps) };
  for (const [path, route] of Object.entries(routes)) app.use(path, route(given));
  app.use(pages(assets));
  return { http, websocket: websocketTransport(server, deps) };
}
