import express, { Router } from "express";

const POLICY =
  "default-src 'self'; style-src 'self' 'unsafe-inline'; font-src data:; img-src 'self' data:; frame-ancestors 'none'";

/** The build copies GraphiQL's files to `assets`, so the page loads nothing from the network. */
export function graphiql(assets: string): Router {
  return Router()
    .get("/", (_request, response) => response.redirect("graphiql/"))
    .use(
      "/graphiql",
      express.static(assets, { setHeaders: (response) => response.set("Content-Security-Policy", POLICY) }),
    );
}
