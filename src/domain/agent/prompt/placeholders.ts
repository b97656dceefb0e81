import { isJsonObject, type JsonObject } from "../../core/json.ts";
import type { PromptContext } from "../context.ts";
import type { ModelSettings } from "../definition.ts";
import { bodyOf, type Prompt } from "../splice.ts";

/** Gemini insists on signed calls from its third version on. */
const NEEDS_SIGNATURES = /gemini-(?![12][.-])/i;

/**
 * Some models refuse an earlier reply that lacks their own reasoning, as any other model's reply does, but accept a
 * placeholder. The placeholders are logged with the request, so that it rebuilds the same in any later release.
 */
export function placeholdersFor({ name, model }: ModelSettings, { requiredFields }: PromptContext): JsonObject {
  const fields = requiredFields.filter((required) => required.model === name).map(({ field }) => field);
  const placeholders = {
    ...(fields.includes("reasoning_content") && { message: { reasoning_content: " " } }),
    ...((fields.includes("thought_signature") || NEEDS_SIGNATURES.test(model)) && {
      call: { extra_content: { google: { thought_signature: "skip_thought_signature_validator" } } },
    }),
  };
  return Object.keys(placeholders).length > 0 ? { $placeholders: placeholders } : {};
}

/** The body that the model gets. Like `splice.ts`, this is frozen: logged requests must rebuild byte for byte. */
export function requestBody(prompt: Prompt): JsonObject {
  const { $placeholders: placeholders, ...body } = bodyOf(prompt);
  if (!isJsonObject(placeholders)) return body;
  const messages = (body.messages as JsonObject[]).map((message) => {
    if (message.role !== "assistant") return message;
    const calls = message.tool_calls as JsonObject[] | undefined;
    // Of the calls that it makes together, a model signs only the first.
    const isUnsigned = calls?.every((call) => !call.extra_content && !call.thought_signature);
    const signed = calls && isUnsigned && { tool_calls: calls.map((call) => withDefaults(call, placeholders.call)) };
    return withDefaults({ ...message, ...signed }, placeholders.message);
  });
  return { ...body, messages };
}

function withDefaults(object: JsonObject, defaults: unknown): JsonObject {
  const lacking = Object.entries(isJsonObject(defaults) ? defaults : {}).filter(([key]) => !object[key]);
  return { ...object, ...Object.fromEntries(lacking) };
}
