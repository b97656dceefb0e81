import { messageOf } from "../../domain/core/errors.ts";
import { asObject } from "../../domain/core/json.ts";
/** What Perdure changes in the HTTP exchange of a named provider's package. */

import type { ModelRequest } from "../../domain/agent/request/message.ts";
import type { JsonObject } from "../../domain/core/json.ts";
import { isJsonObject } from "../../domain/core/json.ts";
import { parseBoundedJson } from "../../domain/core/json-size.ts";
import { truncate } from "../../domain/core/text.ts";
import { ModelError } from "../../runtime/agent/deployment.ts";
import { readUpTo } from "../http/body.ts";
import { ERROR_MAX_BYTES } from "../providers/client.ts";
import { errorInBody, reportsError } from "../providers/failures.ts";
import { RESPONSE_MAX_BYTES } from "../providers/response.ts";
import { SDK_PARAMS } from "./options.ts";

/** Google's package turns schemas into OpenAPI's, which fails for some and weakens others. So it is given none. */
export function forSdk(request: ModelRequest): ModelRequest {
  if (request.provider !== "google") return request;
  const { format, tools, ...rest } = request;
  return { ...rest, tools: tools.map((tool) => ({ ...tool, parameters: { type: "object" } })) };
}

/** Gemini takes JSON Schema as it is, in fields of their own. */
function googleSchemas({ tools, format }: ModelRequest): JsonObject {
  const functionDeclarations = tools.map(({ parameters, ...tool }) => ({ ...tool, parametersJsonSchema: parameters }));
  return {
    ...(tools.length > 0 && { tools: [{ functionDeclarations }] }),
    ...(format && { generationConfig: { responseMimeType: "application/json", responseJsonSchema: format } }),
  };
}

/** Adds the `params` that are fields of the provider's own request. One that is an object joins what the SDK wrote there. */
export function bodyToSend(written: string, request: ModelRequest): string {
  const fields = [
    ...Object.entries(request.provider === "google" ? googleSchemas(request) : {}),
    ...Object.entries(request.params).filter(([key]) => !SDK_PARAMS.includes(key)),
  ];
  if (fields.length === 0) return written;
  const body: JsonObject = JSON.parse(written);
  for (const [key, value] of fields) body[key] = isJsonObject(value) ? { ...asObject(body[key]), ...value } : value;
  return JSON.stringify(body);
}

/** The SDK would read an answer of any length, and would miss an error that a gateway sends with HTTP 200. */
export async function checkedResponse(response: Response): Promise<Response> {
  if (!response.body) return response;
  if (!response.ok)
    return new Response((await readUpTo(response, ERROR_MAX_BYTES).catch(() => undefined))?.text, response);
  const bounded = new Response(response.body.pipeThrough(upTo(RESPONSE_MAX_BYTES)), response);
  if (!/json|html/.test(response.headers.get("content-type") ?? "")) return bounded;
  const text = await bounded.text().catch((error) => {
    throw new ModelError("transient", `The answer broke off: ${messageOf(error)}.`);
  });
  const body = parseBoundedJson(text);
  if (body === undefined) throw new ModelError("transient", `The answer is not a reply: "${truncate(text, 200)}"`);
  if (reportsError(body)) throw errorInBody(body);
  return new Response(text, response);
}

function upTo(maxBytes: number): TransformStream<Uint8Array, Uint8Array> {
  let bytes = 0;
  return new TransformStream({
    transform(chunk, controller) {
      bytes += chunk.length;
      if (bytes > maxBytes) throw new Error(`it is longer than ${maxBytes} bytes`);
      controller.enqueue(chunk);
    },
  });
}
