import { fileURLToPath } from "node:url";
import express, { Router } from "express";

/** The build copies GraphiQL's files here, so the page loads nothing from the network. */
const ASSETS = fileURLToPath(new URL("../../../dist/graphiql", import.meta.url));

const POLICY =
  "default-src 'self'; style-src 'self' 'unsafe-inline'; font-src data:; img-src 'self' data:; frame-ancestors 'none'";

export function graphiql(): Router {
  return Router()
    .get("/", (_request, response) => response.redirect("graphiql/"))
    .use(
      "/graphiql",
      express.static(ASSETS, { setHeaders: (response) => response.set("Content-Security-Policy", POLICY) }),
    );
}
