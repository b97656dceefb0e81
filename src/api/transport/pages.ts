import { join } from "node:path";
import express, { type Response, Router } from "express";

const CONSOLE_POLICY =
  "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
const GRAPHIQL_POLICY =
  "default-src 'self'; style-src 'self' 'unsafe-inline'; font-src data:; img-src 'self' data:; frame-ancestors 'none'";

const VIEWS = /^\/(tasks|inbox|audit|calls|compare|memory|triggers|overview)(\/.*)?$/;

/** Serves the console and GraphiQL from `assets`. They load nothing from other hosts. */
export function pages(assets: string): Router {
  const folder = (name: string, policy: string) =>
    express.static(join(assets, name), {
      setHeaders: (response: Response) =>
        response.set({
          "Content-Security-Policy": policy,
          "X-Content-Type-Options": "nosniff",
          "Referrer-Policy": "no-referrer",
        }),
    });
  return Router()
    .use("/graphiql", folder("graphiql", GRAPHIQL_POLICY))
    .use(
      (request, _response, next) => {
        if (VIEWS.test(request.path)) request.url = "/index.html";
        next();
      },
      folder("console", CONSOLE_POLICY),
    );
}
