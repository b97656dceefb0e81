import type OpenAI from "openai";
import { APIConnectionError, APIError } from "openai";
import { newMeter } from "../../domain/agent/usage.ts";
import { messageOf } from "../../domain/core/errors.ts";
import { copyOf, type Json, toJson } from "../../domain/core/json.ts";
import { type DeployedModel, ModelError } from "../../runtime/agent/deployment.ts";
import { scrubber, secretHeaders } from "../core/secrets.ts";
import { clientOf, type Endpoint } from "./client.ts";
import { errorInBody, errorThrown } from "./failures.ts";
import { metered } from "./metering.ts";
import { ReplyBuilder } from "./reply.ts";
import { readResponse } from "./response.ts";

/** The request as a `complete` function gets it: an OpenAI chat-completions body. */
export type ChatRequest = OpenAI.ChatCompletionCreateParamsNonStreaming;
export type Complete = (request: ChatRequest, options: { signal: AbortSignal }) => unknown;

/** Calls a model at any OpenAI-compatible endpoint. */
export function viaEndpoint(endpoint: Endpoint): DeployedModel["complete"] {
  const { baseUrl, apiKey, headers } = endpoint;
  const client = clientOf(endpoint);
  const scrub = scrubber([apiKey ?? "", ...secretHeaders(headers)]);
  return async (request, { signal, onText, meter = newMeter() }) => {
    try {
      // This takes the raw response, because the package's stream does not say whether it ended with [DONE].
      const response = await metered(meter, signal, () =>
        client.chat.completions.create(request as unknown as ChatRequest, { signal }).asResponse(),
      );
      return await readResponse(response, onText, meter);
    } catch (error) {
      const { kind, message, ...details } = explain(error, baseUrl).failure;
      throw new ModelError(kind, scrub(message), details);
    }
  };
}

export function viaFunction(complete: Complete): DeployedModel["complete"] {
  return async (request, { signal, meter = newMeter() }) => {
    try {
      const builder = new ReplyBuilder(meter);
      // The function gets a copy, since adapters edit what they are given, and later requests share these messages.
      builder.add(
        toJson(await metered(meter, signal, () => complete(copyOf(request) as unknown as ChatRequest, { signal }))),
      );
      // An adapter may pass on a count that leaves out cached tokens, so it says nothing of what was read.
      return { ...builder.build(), readTokens: undefined };
    } catch (error) {
      throw errorThrown(error);
    }
  };
}

function explain(error: unknown, baseUrl: string): ModelError {
  if (error instanceof APIConnectionError) {
    let cause: unknown = error;
    while (cause instanceof Error && cause.cause) cause = cause.cause;
    return new ModelError("unreachable", `Cannot reach ${new URL(baseUrl).origin}: ${messageOf(cause)}.`);
  }
  if (error instanceof APIError && error.status) {
    const body = (error.error as Json | undefined) ?? null;
    return errorInBody(body, { status: error.status, headers: error.headers });
  }
  return errorThrown(error);
}
