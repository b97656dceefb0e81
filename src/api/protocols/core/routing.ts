import cors from "cors";
import { type ErrorRequestHandler, type Request, type Response, Router } from "express";
import { type Client, clientOver } from "../../../client/methods.ts";
import { RequestError, refusalIn } from "../../../client/transport.ts";
import { messageOf } from "../../../domain/core/errors.ts";
import { nestsDeeperThan } from "../../../domain/core/json.ts";
import { LimitError } from "../../../runtime/core/limits.ts";
import type { Context } from "../../core/context.ts";
import { presentError } from "../../core/errors.ts";
import { bodyError, nameIn, type RouteDeps, statusFor } from "../../transport/http.ts";
import { jsonBody } from "../../transport/json-body.ts";

/** Levels that a protocol's envelope may add around a JSON value, which the API measures exactly. */
const ENVELOPE_LEVELS = 8;

/** All that an adapter has. It reads and changes tasks only through the client, and so only as GraphQL lets its caller. */
export interface Caller {
  client: Client;
  /** The subject that the request names. An end user's is always their own. */
  subject: string | undefined;
}

export function callerOf(request: Request, { transportFor }: RouteDeps): Caller {
  const transport = transportFor(request);
  return { client: clientOver(() => transport, 0), subject: nameIn(request, "Perdure-Subject") };
}

export function protocolRouter(deps: RouteDeps): Router {
  const { origins, limits } = deps;
  return Router().use(
    cors({ origin: origins, maxAge: 600 }),
    deps.authenticate,
    ...jsonBody(limits),
    (request, _response, next) => {
      if (nestsDeeperThan(request.body, limits.jsonDepth + ENVELOPE_LEVELS))
        throw new LimitError("The request nests too deeply", "jsonDepth", limits);
      next();
    },
  );
}

export function sdkFor<Modules extends object>(
  response: Response,
  protocol: string,
  names: (keyof Modules & string)[],
) {
  const { deployment, logger } = (response.locals.context as Context).services;
  try {
    return deployment().loadSdk<Modules>(protocol, names);
  } catch (error) {
    logger.warn({}, messageOf(error));
    throw new RequestError("UNAVAILABLE", messageOf(error));
  }
}

/** Any error as the caller may read it. */
export function refusalOf(error: unknown, { logger }: Pick<RouteDeps, "logger">): RequestError {
  return error instanceof RequestError ? error : refusalIn(presentError(error, logger));
}

/** Answers an error that comes before a stream has begun, in the protocol's own form. */
export function answeringErrors(
  deps: RouteDeps,
  send: (response: Response, error: RequestError, request: Request) => void,
): ErrorRequestHandler {
  return (thrown, request, response, _next) => {
    const error = refusalOf(
      thrown.expose || thrown instanceof URIError ? bodyError(thrown, deps.limits) : thrown,
      deps,
    );
    if (response.headersSent) return void response.destroy();
    const status = statusFor(error);
    if (status === 401) response.set("WWW-Authenticate", "Bearer");
    if (status === 429) response.set("Retry-After", "1");
    send(response.status(status).set("X-Content-Type-Options", "nosniff"), error, request);
  };
}
