import { isUtf8 } from "node:buffer";
import express, { type ErrorRequestHandler, Router } from "express";
import { badInput, type ErrorCode, PerdureError } from "../../domain/core/errors.ts";
import { type Json, parseExactJson } from "../../domain/core/json.ts";
import { LimitError, type Limits } from "../../runtime/core/limits.ts";
import type { WebhookRequest } from "../../runtime/triggers/contract.ts";
import type { AcceptedDelivery } from "../../runtime/triggers/intake.ts";
import { presentError } from "../core/errors.ts";
import { checkValueCount, jsonArgument } from "../core/limits.ts";
import { bodyError, type RouteDeps } from "../transport/http.ts";
import { requireUnread } from "../transport/json-body.ts";

const HOOK_STATUS: Record<ErrorCode, number> = {
  UNAUTHENTICATED: 401,
  FORBIDDEN: 403,
  NOT_FOUND: 404,
  BAD_USER_INPUT: 400,
  CONFLICT: 409,
  LIMIT_EXCEEDED: 429,
  UNAVAILABLE: 503,
};

/** Serves `POST /hooks/<name>`. A 2xx response means that the delivery is in the log. */
export function hooks(
  { limits, logger, clock }: RouteDeps,
  receive: (name: string, request: WebhookRequest) => Promise<AcceptedDelivery | { reply: unknown }>,
): Router {
  const refuse: ErrorRequestHandler = (thrown, _request, response, _next) => {
    const error = thrown.expose || thrown instanceof URIError ? bodyError(thrown, limits) : thrown;
    const status = error instanceof LimitError ? 413 : error instanceof PerdureError ? HOOK_STATUS[error.code] : 500;
    if (status === 429 || status === 503) response.set("Retry-After", "10");
    response.status(status).json({ errors: [presentError(error, logger)] });
  };
  return Router()
    .post("/:name", express.raw({ type: () => true, limit: limits.requestBytes }), async (request, response) => {
      if (!Buffer.isBuffer(request.body)) requireUnread(request);
      const bytes = Buffer.isBuffer(request.body) ? request.body : Buffer.alloc(0);
      if (!isUtf8(bytes)) throw badInput("The body is not UTF-8 text.");
      let payload: Json | undefined;
      const headers = Object.fromEntries(
        Object.entries(request.headers).map(([name, value]) => [name, value?.toString()]),
      );
      const answer = await receive(String(request.params.name), {
        headers,
        // The signature covers these exact bytes, so a byte order mark is kept.
        body: bytes.toString(),
        // The payload is parsed on first use, so a request with a bad signature costs only its digest.
        get payload() {
          payload ??=
            jsonArgument("payload", payloadIn(bytes, Boolean(request.is("urlencoded")), limits), limits) ?? null;
          return payload;
        },
        now: new Date(clock.now()),
      });
      if ("reply" in answer) response.json(answer.reply);
      else response.json(answer);
    })
    .use(refuse);
}

/** GitHub and Slack can send their JSON as the field `payload` of a form. */
function payloadIn(bytes: Buffer, isForm: boolean, limits: Limits): Json {
  const body = new TextDecoder().decode(bytes);
  const value = jsonIn(body, limits);
  if (value !== undefined || !isForm) return value === undefined ? body : value;
  if (body.split("&", limits.jsonValues).length === limits.jsonValues)
    throw new LimitError("The form has too many fields", "jsonValues", limits);
  const fields = Object.fromEntries(new URLSearchParams(body));
  return jsonIn(fields.payload ?? "", limits) ?? fields;
}

function jsonIn(text: string, limits: Limits): Json | undefined {
  checkValueCount("The payload", text, limits);
  return parseExactJson(text);
}
