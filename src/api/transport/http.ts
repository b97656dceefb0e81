import { ApolloServer } from "@apollo/server";
import {
  ApolloServerPluginCacheControlDisabled,
  ApolloServerPluginLandingPageDisabled,
  ApolloServerPluginSchemaReportingDisabled,
  ApolloServerPluginUsageReportingDisabled,
} from "@apollo/server/plugin/disabled";
import { expressMiddleware } from "@as-integrations/express5";
import cors from "cors";
import { type ErrorRequestHandler, type Request, type RequestHandler, type Response, Router } from "express";
import { GraphQLError, type GraphQLSchema } from "graphql";
import { z } from "zod";
import type { Transport } from "../../client/transport.ts";
import { badInput, messageOf, PerdureError, parseInput } from "../../domain/core/errors.ts";
import { LimitError, type Limits } from "../../runtime/core/limits.ts";
import { type Credentials, callerKey } from "../core/auth.ts";
import type { Backend } from "../core/backend.ts";
import { Context } from "../core/context.ts";
import { damageNotice, rerunWithoutDamaged } from "../core/damage.ts";
import { presentError } from "../core/errors.ts";
import { checkRequestShape } from "../core/limits.ts";
import { checkPageSizes, checkQueryDepth } from "../core/query-size.ts";
import type { RateLimit } from "../core/rate-limit.ts";
import { documentCache } from "./documents.ts";
import { sendEventStream, untilClosed } from "./event-stream.ts";
import { jsonBody } from "./json-body.ts";
import { resultsOf } from "./operations.ts";
import { checkOrigin } from "./origins.ts";

export interface TransportDeps {
  schema: GraphQLSchema;
  backend: Backend;
  origins: string[];
  checkRate: RateLimit;
  /** Aborts when the server stops. */
  stopping: AbortSignal;
}

/** What a feature's route is given. It gets at data only through `transportFor`, and the context that `authenticate` puts in `locals`. */
export interface RouteDeps extends Pick<Backend, "limits" | "logger" | "clock"> {
  schema: GraphQLSchema;
  origins: string[];
  authenticate: RequestHandler;
  stopping: AbortSignal;
  /** The API as the request's caller has it. */
  transportFor(request: Request): Transport;
}

const operationSchema = z.object({
  query: z.string(),
  operationName: z.string().nullish(),
  variables: z.record(z.string(), z.unknown()).nullish(),
});

const STATUS: Record<string, number> = {
  UNAUTHENTICATED: 401,
  FORBIDDEN: 403,
  NOT_FOUND: 404,
  CONFLICT: 409,
  INTERNAL_SERVER_ERROR: 500,
  UNAVAILABLE: 503,
  requestBytes: 413,
  fileBytes: 413,
  requestsPerSecond: 429,
};

/** Serves GraphQL over HTTP. A caller is authenticated and rate-limited before the body is read. */
export async function httpTransport(deps: TransportDeps): Promise<{ router: Router; stop(): Promise<void> }> {
  const { schema, backend, origins } = deps;
  const apollo = createApollo(schema, backend);
  await apollo.start();
  const router = Router().use(
    cors({ origin: origins, maxAge: 600 }),
    authenticateRequest(deps),
    ...jsonBody(backend.limits),
    (request, _response, next) => {
      checkRequestShape(request.method === "GET" ? request.query : request.body, backend.limits);
      next();
    },
    overEventStream(deps),
    expressMiddleware(apollo, { context: async ({ res }) => res.locals.context }),
  );
  return { router: router.use(errorHandler(backend)), stop: () => apollo.stop() };
}

/** Serves "GraphQL over server-sent events", with one operation to a connection, to a client that prefers that. */
function overEventStream({ schema, stopping }: TransportDeps): RequestHandler {
  return async (request, response, next) => {
    const preferred = request.accepts("json", "application/graphql-response+json", "text/event-stream");
    if (request.method !== "POST" || preferred !== "text/event-stream") return next();
    const operation = parseInput(operationSchema, request.body);
    const closed = untilClosed(response, stopping);
    const results = resultsOf(schema, response.locals.context, operation, closed);
    async function* events() {
      for await (const result of results) yield `event: next\ndata: ${JSON.stringify(result)}\n\n`;
      yield "event: complete\ndata:\n\n";
    }
    await sendEventStream(response, events(), closed);
  };
}

export const credentialsIn = (request: Request): Credentials => ({
  authorization: request.headers.authorization,
  onBehalfOf: nameIn(request, "Perdure-On-Behalf-Of"),
  tenant: nameIn(request, "Perdure-Tenant"),
});

export function authenticateRequest({ backend, origins, checkRate }: TransportDeps): RequestHandler {
  return async (request, response, next) => {
    checkOrigin(request, origins);
    const context = await Context.open(backend, credentialsIn(request));
    await checkRate(callerKey(context.principal));
    response.set("Cache-Control", "no-store").locals.context = context;
    next();
  };
}

function createApollo(schema: GraphQLSchema, { limits, logger }: Backend): ApolloServer<Context> {
  const documents = documentCache();
  return new ApolloServer<Context>({
    schema,
    documentStore: {
      get: async (key) => documents.get(key),
      set: async (key, document) => void documents.set(key, document),
      delete: async (key) => documents.delete(key),
    },
    introspection: true,
    persistedQueries: false,
    stopOnTerminationSignals: false,
    includeStacktraceInErrorResponses: false,
    // The bearer token is never sent by a browser on its own, so there is no request to forge.
    csrfPrevention: false,
    formatError: (_formatted, error) => presentError(error, logger),
    plugins: [
      ApolloServerPluginLandingPageDisabled(),
      ApolloServerPluginUsageReportingDisabled(),
      ApolloServerPluginSchemaReportingDisabled(),
      ApolloServerPluginCacheControlDisabled(),
      {
        requestDidStart: async () => ({
          async didResolveOperation({ document, operation, request: { variables } }) {
            try {
              if (operation?.operation === "subscription") {
                throw badInput(
                  'Subscriptions go over WebSocket, with graphql-ws, on this same path, or with "Accept: text/event-stream".',
                );
              }
              checkQueryDepth(document, limits);
              if (operation) checkPageSizes({ document, operation, variables }, limits);
            } catch (error) {
              throw new GraphQLError(messageOf(error), {
                originalError: error as Error,
                extensions: { http: { status: 400 } },
              });
            }
          },
          async willSendResponse({ contextValue, schema, document, operation, request, errors, response: { body } }) {
            if (body.kind !== "single") return;
            const present = (error: GraphQLError) => presentError(error, logger);
            if (document && operation && "data" in body.singleResult) {
              const { operationName, variables: variableValues } = request;
              const args = { schema, document, operationName, variableValues, contextValue };
              const rerun = await rerunWithoutDamaged(args, errors);
              if (rerun) body.singleResult = { data: rerun.data, errors: rerun.errors?.map(present) };
              body.singleResult.extensions = await damageNotice(args);
            }
            body.singleResult = contextValue.quota.finalize(body.singleResult, operation, present);
          },
        }),
      },
    ],
  });
}

/** The header is percent-encoded, since a header cannot carry every name. */
export function nameIn(request: Request, name: string): string | undefined {
  const header = request.get(name);
  try {
    return header && decodeURIComponent(header);
  } catch {
    throw badInput(`${name} must be percent-encoded.`);
  }
}

/** Answers an error that was thrown before the request reached Apollo, in the same shape as Apollo does. */
export function errorHandler({ limits, logger }: Pick<Backend, "limits" | "logger">): ErrorRequestHandler {
  return (thrown, _request, response, _next) => {
    const error = thrown.expose ? bodyError(thrown, limits) : thrown;
    withStatus(response, statusOf(error)).json({ errors: [presentError(error, logger)] });
  };
}

/** Sets a refusal's status, and the header that HTTP asks for with it. */
export function withStatus(response: Response, status: number): Response {
  if (status === 401) response.set("WWW-Authenticate", "Bearer");
  if (status === 429) response.set("Retry-After", "1");
  return response.status(status);
}

export function bodyError(error: { type: string }, limits: Limits): PerdureError {
  if (error.type === "entity.too.large") return new LimitError("The request body is too large", "requestBytes", limits);
  return badInput(`The request body cannot be read: ${messageOf(error)}`);
}

export function statusOf(error: unknown): number {
  return error instanceof PerdureError ? statusFor(error) : 500;
}

export const statusFor = ({ code, limit }: { code: string; limit?: string | undefined }): number =>
  STATUS[limit ?? code] ?? 400;
