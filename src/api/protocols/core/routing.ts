import cors from "cors";
import { type ErrorRequestHandler, type Request, type Response, Router } from "express";
import type { z } from "zod";
import { type Client, clientOver } from "../../../client/methods.ts";
import { RequestError, refusalIn } from "../../../client/transport.ts";
import { badInput, describeIssues, messageOf } from "../../../domain/core/errors.ts";
import type { Context } from "../../core/context.ts";
import { presentError } from "../../core/errors.ts";
import { checkWrappedDepth } from "../../core/limits.ts";
import { bodyError, nameIn, type RouteDeps, statusFor, withStatus } from "../../transport/http.ts";
import { jsonBody } from "../../transport/json-body.ts";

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
      checkWrappedDepth("The request nests too deeply", request.body, limits);
      next();
    },
  );
}

/** A whole conversation can be wrong in many places, so only the first problems are named. */
export function parsePart<Value>(schema: z.ZodType<Value>, given: unknown, what: string): Value {
  const parsed = schema.safeParse(given);
  if (!parsed.success) throw badInput(`${what} is not valid: ${describeIssues(parsed.error).slice(0, 5).join("; ")}`);
  return parsed.data;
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
  send: (response: Response, error: RequestError) => void,
): ErrorRequestHandler {
  return (thrown, _request, response, _next) => {
    const error = refusalOf(
      thrown.expose || thrown instanceof URIError ? bodyError(thrown, deps.limits) : thrown,
      deps,
    );
    if (response.headersSent) return void response.destroy();
    send(withStatus(response, statusFor(error)).set("X-Content-Type-Options", "nosniff"), error);
  };
}
