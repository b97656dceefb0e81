import type OpenAI from "openai";
import { APIConnectionError, APIError } from "openai";
import { newMeter } from "../../domain/agent/usage.ts";
import type { JsonObject } from "../../domain/core/json.ts";
import { copyOf, type Json, toJson } from "../../domain/core/json.ts";
import { scrubber } from "../../domain/redaction/secrets.ts";
import type { Completion, ModelCall } from "../../runtime/agent/deployment.ts";
import { ModelError } from "../../runtime/agent/deployment.ts";
import { secretHeaders } from "../core/secrets.ts";
import { clientOf, type Endpoint } from "./client.ts";
import { errorInBody, errorThrown, unreachable } from "./failures.ts";
import { metered } from "./metering.ts";
import { ReplyBuilder } from "./reply.ts";
import { readResponse } from "./response.ts";

/** The request as a `complete` function gets it: an OpenAI chat-completions body. */
export type ChatRequest = OpenAI.ChatCompletionCreateParamsNonStreaming;
export type Complete = (request: ChatRequest, options: { signal: AbortSignal }) => unknown;

/** Sends a chat-completions body. */
export type SendChat = (body: JsonObject, call: ModelCall) => Promise<Completion>;

/** Calls a model at any OpenAI-compatible endpoint. */
export function viaEndpoint(endpoint: Endpoint): SendChat {
  const client = clientOf(endpoint);
  const explained = explainerFor(endpoint);
  return async (request, { signal, onText, onSend, meter = newMeter() }) => {
    try {
      // The package is given the body as text, so that it is written once, and its digest is that of what is sent.
      const options = { body: JSON.stringify(request), headers: { "content-type": "application/json" }, signal };
      onSend?.(options.body);
      // This takes the raw response, because the package's stream does not say whether it ended with [DONE].
      const response = await metered(meter, signal, () =>
        client.chat.completions.create(request as unknown as ChatRequest, options).asResponse(),
      );
      return await readResponse(response, onText, meter);
    } catch (error) {
      throw explained(error);
    }
  };
}

/** Gives a function that classifies what a request to the endpoint threw, and takes the endpoint's secrets out of it. */
export function explainerFor({ baseUrl, apiKey, headers }: Endpoint): (error: unknown) => ModelError {
  const scrub = scrubber([apiKey ?? "", ...secretHeaders(headers)]);
  return (error) => {
    const { kind, message, ...details } = explain(error, baseUrl).failure;
    return new ModelError(kind, scrub(message), details);
  };
}

export function viaFunction(complete: Complete): SendChat {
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
    return unreachable(error, new URL(baseUrl).origin);
  }
  if (error instanceof APIError && error.status) {
    const body = (error.error as Json | undefined) ?? null;
    return errorInBody(body, { status: error.status, headers: error.headers });
  }
  return errorThrown(error);
}
