/** Translates OpenAI's Responses API, which many agents use by default, to and from chat completions. */

import type { ModelResponse } from "../agent/model-requests.ts";
import { objectsIn } from "../agent/request/from-chat.ts";
import { badInput } from "../core/errors.ts";
import { asObject, isJsonObject, type Json, type JsonObject, toJson } from "../core/json.ts";
import { withResultFilesApart } from "./chat.ts";
import type { Envelope } from "./reply.ts";

export function chatFromResponses(body: JsonObject): Json {
  const { instructions, input, tool_choice: choice, temperature, top_p, parallel_tool_calls } = body;
  if (body.previous_response_id || body.conversation || body.prompt)
    throw badInput("Nothing is kept at the provider, so send the whole conversation as the input.");
  const messages: JsonObject[] = instructions ? [{ role: "system", content: instructions }] : [];
  for (const item of typeof input === "string" ? [{ role: "user", content: input }] : objectsIn(input))
    addItem(messages, item);
  const tools = objectsIn(body.tools).map(({ type, ...declared }) => {
    if (type !== "function")
      throw badInput(`A tool of the type "${type}" runs at the provider, where it cannot be logged.`);
    return { type, function: declared };
  });
  const { type: formatType, ...format } = asObject(asObject(body.text).format);
  return toJson({
    ...{ messages: withResultFilesApart(messages), temperature, top_p },
    max_completion_tokens: body.max_output_tokens,
    reasoning_effort: asObject(body.reasoning).effort,
    ...(tools.length > 0 && {
      tools,
      parallel_tool_calls,
      tool_choice: isJsonObject(choice) ? { type: "function", function: { name: choice.name } } : choice,
    }),
    ...(formatType === "json_schema" && { response_format: { type: formatType, json_schema: format } }),
    ...(formatType === "json_object" && { response_format: { type: formatType } }),
  });
}

function addItem(messages: JsonObject[], item: JsonObject): void {
  const { type = "message", role = null, call_id: id = null, name = null, arguments: written = null } = item;
  const last = messages.at(-1);
  if (type === "message") messages.push({ role, content: contentOf(item.content) });
  else if (type === "function_call_output")
    messages.push({ role: "tool", tool_call_id: id, content: contentOf(item.output) });
  else if (type === "function_call") {
    const call = { id, type: "function", function: { name, arguments: written } };
    if (last?.role === "assistant") last.tool_calls = [...objectsIn(last.tool_calls), call];
    else messages.push({ role: "assistant", content: null, tool_calls: [call] });
  } else if (type !== "reasoning") {
    throw badInput(
      `An input item of the type "${type}" cannot be sent. Send the whole conversation, with store: false.`,
    );
  }
}

function contentOf(content: Json | undefined): Json {
  if (!Array.isArray(content)) return content ?? "";
  const parts = objectsIn(content).map(({ type, text, refusal, image_url: url, ...file }) => {
    if (type === "input_image") return { type: "image_url", image_url: { url, detail: file.detail } };
    return type === "input_file" ? { type: "file", file } : { type: "text", text: text ?? refusal };
  });
  return parts.every(({ type }) => type === "text") ? parts.map(({ text }) => text).join("\n\n") : toJson(parts);
}

function itemsOf({ id }: Envelope, { reply: { text, calls } }: ModelResponse): JsonObject[] {
  const content = [{ type: "output_text", text, annotations: [] }];
  const said = text === "" && calls.length > 0 ? [] : [{ type: "message", role: "assistant", content }];
  const asked = calls.map(({ providerId, name, arguments: written }) => ({
    ...{ type: "function_call", call_id: providerId, name, arguments: written || "{}" },
  }));
  return [...said, ...asked].map((item, index) => ({ id: `${id}-${index}`, status: "completed", ...item }));
}

export function responseOf(envelope: Envelope, response: ModelResponse): JsonObject {
  const { finish, usage } = response;
  return {
    ...{ id: envelope.id, object: "response", created_at: Math.floor(envelope.at / 1000), model: envelope.model },
    status: finish === "stop" ? "completed" : "incomplete",
    incomplete_details:
      finish === "stop" ? null : { reason: finish === "length" ? "max_output_tokens" : "content_filter" },
    output: itemsOf(envelope, response),
    usage: {
      input_tokens: usage.inputTokens,
      input_tokens_details: { cached_tokens: usage.cachedTokens },
      output_tokens: usage.outputTokens,
      output_tokens_details: { reasoning_tokens: usage.reasoningTokens ?? 0 },
      total_tokens: usage.inputTokens + usage.outputTokens,
    },
  };
}

/** The events of a stream in which each item comes in one piece. */
export function responseEvents(envelope: Envelope, response: ModelResponse): JsonObject[] {
  const whole = responseOf(envelope, response);
  const ofItems = itemsOf(envelope, response).flatMap((item, output_index): JsonObject[] => {
    const at = { item_id: item.id ?? null, output_index };
    const [part] = objectsIn(item.content);
    const inner: JsonObject[] = part
      ? [
          { type: "response.content_part.added", ...at, content_index: 0, part: { ...part, text: "" } },
          { type: "response.output_text.delta", ...at, content_index: 0, delta: part.text ?? "" },
          { type: "response.output_text.done", ...at, content_index: 0, text: part.text ?? "" },
          { type: "response.content_part.done", ...at, content_index: 0, part },
        ]
      : [
          { type: "response.function_call_arguments.delta", ...at, delta: item.arguments ?? "" },
          { type: "response.function_call_arguments.done", ...at, arguments: item.arguments ?? "" },
        ];
    const begun = { ...item, status: "in_progress", ...(part ? { content: [] } : { arguments: "" }) };
    return [
      { type: "response.output_item.added", output_index, item: begun },
      ...inner,
      { type: "response.output_item.done", output_index, item },
    ];
  });
  return [
    { type: "response.created", response: { ...whole, status: "in_progress", output: [], usage: null } },
    ...ofItems,
    { type: `response.${whole.status}`, response: whole },
  ].map((event, sequence_number) => ({ ...event, sequence_number }));
}
