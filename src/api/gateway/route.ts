import cors from "cors";
import { type ErrorRequestHandler, type Request, type Response, Router } from "express";
import { z } from "zod";
import type { ModelFailure } from "../../domain/agent/model-requests.ts";
import { readChat } from "../../domain/completions/chat.ts";
import { failureMessage } from "../../domain/completions/commands.ts";
import {
  chunkOf,
  completionOf,
  type Envelope,
  errorBody,
  lastChunks,
  serverSent,
} from "../../domain/completions/reply.ts";
import { badInput, hasCode, PerdureError, parseInput } from "../../domain/core/errors.ts";
import { asObject, type JsonObject, nestsDeeperThan } from "../../domain/core/json.ts";
import type { ModelSlots } from "../../runtime/agent/model-slots.ts";
import { isBadRequest } from "../../runtime/completions/relay.ts";
import { checkName, LimitError } from "../../runtime/core/limits.ts";
import type { Gateway } from "../../runtime/gateway/gateway.ts";
import type { Context } from "../core/context.ts";
import { presentError } from "../core/errors.ts";
import { logRefusals, requirePermission } from "../core/permissions.ts";
import { bodyError, nameIn, type RouteDeps, statusOf } from "../transport/http.ts";
import { jsonBody } from "../transport/json-body.ts";

declare module "../core/services.ts" {
  interface Services {
    gateway: Gateway;
    slots: ModelSlots;
  }
}

const TASK_HEADER = "Perdure-Task";

const namesSchema = z.object({ model: z.string(), user: z.string().nullish() });

/** Serves `POST /v1/chat/completions` and `GET /v1/models`, as OpenAI's API does. */
export function gatewayRoute(deps: RouteDeps): Router {
  return Router()
    .use(cors({ origin: deps.origins, exposedHeaders: [TASK_HEADER], maxAge: 600 }))
    .use(deps.authenticate, async (_request, response, next) => {
      const context: Context = response.locals.context;
      await logRefusals(context, "gateway", {}, () => requirePermission(context, "steer", "The gateway"));
      next();
    })
    .get("/models", (_request, response) => {
      const names = [...(response.locals.context as Context).services.deployment().models.keys()];
      response.json({
        object: "list",
        data: names.map((id) => ({ id, object: "model", created: 0, owned_by: "perdure" })),
      });
    })
    .post("/chat/completions", ...jsonBody(deps.limits), complete)
    .use(() => {
      throw new PerdureError(
        "NOT_FOUND",
        "The gateway serves POST /v1/chat/completions and GET /v1/models. Set your client to use chat completions.",
      );
    })
    .use(answerError(deps));
}

async function complete(request: Request, response: Response): Promise<void> {
  const { services, principal } = (response.locals.context as Context).narrowed();
  if (!request.is("application/json")) throw badInput("Send the request as application/json.");
  const body = asObject(request.body);
  if (nestsDeeperThan(body, services.limits.jsonDepth))
    throw new LimitError("The request nests too deeply", "jsonDepth", services.limits);
  const { model, user } = parseInput(namesSchema, body);
  const [agent, run, subject = user || undefined] = ["Agent", "Run", "Subject"].map((name) =>
    nameIn(request, `Perdure-${name}`),
  );
  for (const [what, name] of Object.entries({ "The run": run, "The subject": subject }))
    checkName(what, name, services.limits);

  const gone = new AbortController();
  response.once("close", () => gone.abort(new PerdureError("UNAVAILABLE", "The connection has closed.")));
  // A stream begins with its first text, so that a failure before that still has its own status.
  const send = (chunks: (JsonObject | "[DONE]")[]) => {
    if (!response.headersSent) response.set({ "Content-Type": "text/event-stream", "X-Accel-Buffering": "no" });
    response.write(chunks.map(serverSent).join(""));
  };
  const onText = (content: string, envelope: Envelope) =>
    send([chunkOf(envelope, { ...(!response.headersSent && { role: "assistant" }), content })]);
  const {
    envelope,
    response: answer,
    failure,
  } = await services.gateway.complete(principal, {
    ...{ model, agent, run, subject, chat: readChat(body), abort: gone.signal },
    onRecorded: (taskId) => response.set(TASK_HEADER, taskId),
    onText: body.stream ? onText : undefined,
  });

  if (failure) return answerFailure(response, model, failure);
  if (!answer) return void response.end();
  if (!body.stream) return void response.json(completionOf(envelope, answer));
  const withUsage = asObject(body.stream_options).include_usage === true;
  send([...lastChunks(envelope, answer, { hasBegun: response.headersSent, withUsage }), "[DONE]"]);
  response.end();
}

/** A provider's 401 or 403 is about the deployment's key, and must not pass for a refusal of the caller's token. */
function answerFailure(response: Response, model: string, failure: ModelFailure): void {
  const { kind, status, retryAfterMs } = failure;
  if (retryAfterMs !== null && !response.headersSent)
    response.set("Retry-After", String(Math.ceil(retryAfterMs / 1000)));
  const shown = isBadRequest(failure) ? 400 : status === 429 ? 429 : 502;
  const code = kind === "overflow" ? "context_length_exceeded" : null;
  answer(
    response,
    shown,
    errorBody(failureMessage(model, failure), shown, code),
    kind !== "refused" && kind !== "overflow",
  );
}

function answerError({ limits, logger }: RouteDeps): ErrorRequestHandler {
  return (thrown, _request, response, _next) => {
    const error = thrown.expose ? bodyError(thrown, limits) : thrown;
    const { message, extensions } = presentError(error, logger);
    const isSpent = hasCode(error, "LIMIT_EXCEEDED") && !(error instanceof LimitError);
    const status = isSpent ? 429 : statusOf(error);
    const code = isSpent ? "insufficient_quota" : String(extensions?.code).toLowerCase();
    answer(response, status, errorBody(message, status, code), status >= 500 || (status === 429 && !isSpent));
  };
}

/** OpenAI's clients obey `X-Should-Retry`, and raise an error that they find in a stream. */
function answer(response: Response, status: number, error: JsonObject, mayRetry: boolean): void {
  if (response.headersSent) response.end(serverSent(error));
  else response.status(status).set("X-Should-Retry", String(mayRetry)).json(error);
}
