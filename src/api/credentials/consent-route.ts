import { type ErrorRequestHandler, type Response, Router } from "express";
import { badInput, type ErrorCode, PerdureError } from "../../domain/core/errors.ts";
import { singleLine } from "../../domain/core/text.ts";
import type { Consents } from "../../runtime/credentials/consents.ts";
import { presentError } from "../core/errors.ts";
import type { RouteDeps } from "../transport/http.ts";

const STATUS: Partial<Record<ErrorCode, number>> = { NOT_FOUND: 404, CONFLICT: 409, UNAVAILABLE: 502 };

/** Serves the two addresses that a person's browser opens to give consent. A ticket in each stands in for a token. */
export function consentRoute({ logger }: RouteDeps, consents: Consents): Router {
  const refuse: ErrorRequestHandler = (error, _request, response, _next) => {
    const status = error instanceof PerdureError ? (STATUS[error.code] ?? 400) : 500;
    say(response.status(status), presentError(error, logger).message);
  };
  return Router()
    .use((_request, response, next) => {
      response.set({
        "Cache-Control": "no-store",
        "Referrer-Policy": "no-referrer",
        "X-Content-Type-Options": "nosniff",
      });
      next();
    })
    .get("/start", async ({ query }, response) => response.redirect(await consents.begin(String(query.ticket))))
    .get("/callback", async ({ query: { state, code, error = "no code" } }, response) => {
      if (typeof code !== "string")
        throw badInput(`No consent was given (${singleLine(String(error), 40)}). Open the link again to give it.`);
      const server = await consents.finish(String(state), code);
      say(response, `Perdure can now use the MCP server ${server}, and the work goes on. You can close this page.`);
    })
    .use(refuse);
}

const say = (response: Response, text: string) => void response.type("text/plain").send(`${text}\n`);
