import { join } from "node:path";
import express, { type Response, Router } from "express";

const CONSOLE_POLICY =
  "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; media-src blob:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
const GRAPHIQL_POLICY =
  "default-src 'self'; style-src 'self' 'unsafe-inline'; font-src data:; img-src 'self' data:; frame-ancestors 'none'";

const VIEWS =
  /^\/(tasks|inbox|bulk|audit|calls|compare|memory|subjects|triggers|credentials|overview|tenants|me)(\/.*)?$/;

/** Serves the console and GraphiQL from `assets`. They load nothing from other hosts. */
export function pages(assets: string): Router {
  const headersFor = (policy: string) => ({
    "Content-Security-Policy": policy,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
  });
  const folder = (name: string, policy: string) =>
    express.static(join(assets, name), { setHeaders: (response: Response) => response.set(headersFor(policy)) });
  return Router()
    .use("/graphiql", folder("graphiql", GRAPHIQL_POLICY))
    .use(folder("console", CONSOLE_POLICY))
    .use((request, response, next) => {
      const isView = VIEWS.test(request.path);
      const isBrowser = request.get("Accept")?.includes("text/html");
      if (!["GET", "HEAD"].includes(request.method) || !(isView || isBrowser)) return next();
      // The console has a page for an address that it does not know.
      response.status(isView ? 200 : 404).set(headersFor(CONSOLE_POLICY));
      response.sendFile("index.html", { root: join(assets, "console") });
    });
}
