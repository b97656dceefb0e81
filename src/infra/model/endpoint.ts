import OpenAI, { APIConnectionError, APIError } from "openai";
import { messageOf } from "../../domain/errors.ts";
import { copyOf, type Json, toJson } from "../../domain/json.ts";
import { MAX_TIMER_MS } from "../../runtime/async/bell.ts";
import { type DeployedModel, ModelError } from "../../runtime/deployment.ts";
import { scrubber, secretHeaders } from "../secrets.ts";
import { errorInBody, errorThrown } from "./failures.ts";
import { ReplyBuilder } from "./reply.ts";
import { readResponse } from "./response.ts";

export interface Endpoint {
  baseUrl: string;
  apiKey: string | undefined;
  headers: Record<string, string>;
}

/** The request as a `complete` function gets it: an OpenAI chat-completions body. */
export type ChatRequest = OpenAI.ChatCompletionCreateParamsNonStreaming;
export type Complete = (request: ChatRequest, options: { signal: AbortSignal }) => unknown;

/** Any OpenAI-compatible endpoint. Retries and deadlines are the runtime's, so that each attempt is logged. */
export function viaEndpoint({ baseUrl, apiKey, headers }: Endpoint): DeployedModel["complete"] {
  const client = new OpenAI({
    baseURL: baseUrl,
    apiKey: apiKey ?? "none",
    defaultHeaders: { ...(apiKey === undefined && { Authorization: null }), ...headers },
    maxRetries: 0,
    timeout: MAX_TIMER_MS,
    logLevel: "off",
  });
  const scrub = scrubber([apiKey ?? "", ...secretHeaders(headers)]);
  return async (request, { signal, onText }) => {
    try {
      // The raw response, because the package's own stream does not say whether it ended with [DONE] or just ended.
      const response = await client.chat.completions.create(request as unknown as ChatRequest, { signal }).asResponse();
      return await readResponse(response, onText);
    } catch (error) {
      const { kind, message, status, retryAfterMs } = explain(error, baseUrl).failure;
      throw new ModelError(kind, scrub(message), { status, retryAfterMs });
    }
  };
}

export function viaFunction(complete: Complete): DeployedModel["complete"] {
  return async (request, { signal }) => {
    try {
      const builder = new ReplyBuilder();
      // A copy, since adapters edit what they are given, and later requests share these messages.
      builder.add(toJson(await complete(copyOf(request) as unknown as ChatRequest, { signal })));
      return builder.build();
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
    const body = (error.error as Json | undefined) ?? error.message.replace(/^\d+ /, "");
    return errorInBody(body, { status: error.status, headers: error.headers });
  }
  return errorThrown(error);
}
