import type { ModelResponse } from "../../domain/agent/model-requests.ts";
import { completionOf, type Envelope, errorBody, lastChunks, serverSent } from "../../domain/completions/reply.ts";
import { chatFromResponses, responseEvents, responseOf } from "../../domain/completions/responses.ts";
import { badInput, messageOf } from "../../domain/core/errors.ts";
import { asObject, type Json, type JsonObject, parseJson } from "../../domain/core/json.ts";
import type { OpenAiOptions } from "./contract.ts";
import type { ModelOutcome } from "./requests.ts";

/** Asks a model through the workflow, with a chat-completions body. */
export type Complete = (body: Json) => Promise<ModelOutcome>;

/** A request that the model's provider has refused. */
export class RefusedRequest extends Error {
  override readonly name = "RefusedRequest";

  constructor(
    message: string,
    readonly code: string | null,
  ) {
    super(message);
  }
}

export function responseIn(model: string, outcome: ModelOutcome): { envelope: Envelope; response: ModelResponse } {
  if (outcome.type === "ModelFailed" || !outcome.content) {
    const isTooLong = outcome.type === "ModelFailed" && outcome.data.kind === "overflow";
    throw new RefusedRequest(messageOf(outcome.content), isTooLong ? "context_length_exceeded" : null);
  }
  const { data, content: reply, at } = outcome;
  const envelope = { id: `chatcmpl-${data.request}`, model, at };
  return { envelope, response: { reply, finish: data.finish, usage: data.usage } };
}

/** No such host can exist, so a client that ignores `fetch` sends its request nowhere. */
const BASE_URL = "http://perdure.invalid/v1";

/** The client's abort signal is ignored, since a timeout that no event records would not happen again on a replay. */
export function openAiOptions(model: string, complete: Complete): OpenAiOptions {
  async function answer(url: string, body: JsonObject): Promise<Response> {
    const isResponses = url.endsWith("/responses");
    if (!isResponses && !url.endsWith("/chat/completions"))
      throw badInput("flow.openai serves /chat/completions and /responses. Make any other request in a flow.step.");
    const { envelope, response } = responseIn(model, await complete(isResponses ? chatFromResponses(body) : body));
    if (!body.stream) return Response.json((isResponses ? responseOf : completionOf)(envelope, response));
    const withUsage = asObject(body.stream_options).include_usage === true;
    const events = isResponses
      ? responseEvents(envelope, response).map((event) => `event: ${event.type}\n${serverSent(event)}`)
      : [...lastChunks(envelope, response, { hasBegun: false, withUsage }), "[DONE]" as const].map(serverSent);
    return new Response(events.join(""), { headers: { "content-type": "text/event-stream" } });
  }

  return {
    baseURL: BASE_URL,
    apiKey: "perdure",
    async fetch(target, init) {
      const url = new URL(target instanceof Request ? target.url : target);
      const text = typeof init?.body === "string" ? init.body : await new Request(target, init).text();
      return answer(url.pathname, asObject(parseJson(text))).catch((error) =>
        Response.json(errorBody(messageOf(error), 400, error instanceof RefusedRequest ? error.code : null), {
          status: 400,
        }),
      );
    },
  };
}
