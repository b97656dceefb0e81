import "reflect-metadata";
import { once } from "node:events";
import type { Server } from "node:http";
import express, { type Express } from "express";
import { rateLimit } from "./core/rate-limit.ts";
import type { Services } from "./core/services.ts";
import { exportRoute } from "./export/route.ts";
import { httpTransport } from "./transport/http.ts";
import { type Monitor, monitoring } from "./transport/monitoring.ts";
import { pages } from "./transport/pages.ts";
import { websocketTransport } from "./transport/websocket.ts";
import { hooks } from "./triggers/hooks.ts";

const LAST_REQUESTS_MS = 2000;
const NO_API = {
  message: 'This process does not have the role "api". Ask one that has.',
  extensions: { code: "UNAVAILABLE" },
};

interface Site {
  origins: string[];
  /** The folder of the built pages. */
  assets: string;
}

/** Serves monitoring and, given the services, the API, on a server that is listening. Gives the function that stops it. */
export async function serveHttp(server: Server, monitor: Monitor, services: Services | undefined, site: Site) {
  const app = express().disable("x-powered-by").disable("etag").use(monitoring(monitor));
  const transports = services && (await addApi(app, server, services, site));
  if (!transports) app.use("/graphql", (_request, response) => response.status(503).json({ errors: [NO_API] }));
  server.removeAllListeners("request").on("request", app);

  return async (): Promise<void> => {
    const closed = once(server.close(), "close");
    const force = setTimeout(() => server.closeAllConnections(), LAST_REQUESTS_MS);
    await Promise.all([transports?.websocket.stop(), closed]);
    clearTimeout(force);
    await transports?.http.stop();
  };
}

async function addApi(app: Express, server: Server, services: Services, { origins, assets }: Site) {
  const gate = { services, origins, checkRate: rateLimit(services.limits) };
  const http = await httpTransport(gate);
  app.use("/graphql", http.router).use("/hooks", hooks(services)).use("/export", exportRoute(gate)).use(pages(assets));
  return { http, websocket: websocketTransport(server, gate) };
}
