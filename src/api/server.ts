import { once } from "node:events";
import type { Server } from "node:http";
import express from "express";
import { RateLimit } from "./rate-limit.ts";
import type { Services } from "./services.ts";
import { graphiql } from "./transport/graphiql.ts";
import { httpTransport } from "./transport/http.ts";
import { websocketTransport } from "./transport/websocket.ts";

const LAST_REQUESTS_MS = 2000;

/** Serves the API on a server that is listening. Gives the function that stops it. */
export async function serveApi(server: Server, services: Services, origins: string[]): Promise<() => Promise<void>> {
  const gate = { services, origins, rate: new RateLimit(services.limits) };
  const http = await httpTransport(gate);
  const websocket = websocketTransport(server, gate);
  const app = express()
    .disable("x-powered-by")
    .disable("etag")
    .get("/healthz", (_request, response) => response.json({ ok: true }))
    .get("/readyz", async (_request, response) => {
      const problems = await services.problems();
      response.status(problems.length > 0 ? 503 : 200).json({ ok: problems.length === 0, problems });
    })
    .use("/graphql", http.router)
    .use(graphiql());
  server.removeAllListeners("request").on("request", app);

  return async () => {
    const closed = once(server.close(), "close");
    const force = setTimeout(() => server.closeAllConnections(), LAST_REQUESTS_MS);
    await Promise.all([websocket.stop(), closed]);
    clearTimeout(force);
    await http.stop();
  };
}
