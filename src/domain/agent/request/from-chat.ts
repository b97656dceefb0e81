/** Translates a relayed chat-completions request to Perdure's own messages, for other providers and for forks. */

import { sha256 } from "../../core/digest.ts";
import { asObject, isJsonObject, type Json, type JsonObject, parseJson, toJson } from "../../core/json.ts";
import { memoize } from "../../core/memoize.ts";
import { asText } from "../../core/text.ts";
import {
  type CallPart,
  isClaude,
  type Message,
  type ModelRequest,
  type Part,
  type ToolText,
  textPart,
} from "./message.ts";
import { answeredDigest, type RelayedPrompt, relayedAuthor, relayedBody } from "./relayed.ts";
import { type Entry, type Prompt, withEntry } from "./splice.ts";

export const objectsIn = (value: Json | undefined): JsonObject[] => (Array.isArray(value) ? value.map(asObject) : []);

export const isSystem = ({ role }: JsonObject): boolean => role === "system" || role === "developer";

/** A message's words. A file is only named. */
export function chatText({ content, refusal }: JsonObject): string {
  if (!Array.isArray(content)) return asText(content ?? refusal ?? "");
  return objectsIn(content)
    .map((part) => asText(part.text ?? part.refusal ?? `[A file of the type ${part.type}]`))
    .join("\n\n");
}

export const chatFiles = ({ content }: JsonObject): JsonObject[] =>
  objectsIn(content).filter((part) => !("text" in part));

export function chatCalls({ tool_calls: calls }: JsonObject): Omit<CallPart, "type">[] {
  return objectsIn(calls).map(({ id, function: called, custom }) => {
    const { name, input, arguments: written = input } = asObject(called ?? custom);
    return { id: asText(id ?? ""), name: asText(name ?? ""), arguments: asText(written ?? "") };
  });
}

export function chatTools({ tools }: JsonObject): ToolText[] {
  return objectsIn(tools).flatMap((tool) => {
    const { name, description, parameters } = asObject(tool.function ?? tool.custom);
    const schema = isJsonObject(parameters) ? parameters : { type: "object" };
    return typeof name === "string" ? [{ name, description: asText(description ?? ""), parameters: schema }] : [];
  });
}

/** The request as a provider gets it. It throws if a message has a file that only chat completions can carry. */
export function relayedRequest(prompt: RelayedPrompt, params: JsonObject): ModelRequest {
  const { provider, fields } = prompt.head;
  const request = { provider, model: String(fields.model), stream: fields.stream === true, params, tools: [] };
  const relayed = { body: relayedBody(prompt), options: sdkOptions(fields) };
  if (provider === "openai") return { ...request, messages: [], relayed };
  const tools = new Map<string, string>();
  const opening = prompt.entries.findIndex(({ message }) => !isSystem(message));
  const messages = prompt.entries.flatMap(({ message, own }, index): Message[] => {
    const plain = messageOf(message, tools, fileIn);
    // Providers take system messages only at the start, and no empty reply.
    if (plain.role === "system" && opening >= 0 && index > opening) return [{ ...plain, role: "user" }];
    if (plain.parts.length === 0) return [];
    // Claude refuses reasoning that follows anything but the very tools and messages that it answered.
    const isValid =
      own?.author === relayedAuthor(prompt) &&
      (!isClaude(request) || own.answers === answeredDigest(fields, prompt.entries.slice(0, index)));
    return [isValid ? withLayout(plain, asObject(own.reply)) : plain];
  });
  const { type, json_schema: described } = asObject(fields.response_format);
  const format = type === "json_schema" ? asObject(described).schema : undefined;
  return { ...request, tools: chatTools(fields), ...(isJsonObject(format) && { format }), messages, relayed };
}

/** The request in the form that an agent's next request builds on, so that a fork can go on from it. */
export const relayedAsPrompt = memoize(({ head, entries: relayed, digest, bytes }: RelayedPrompt): Prompt => {
  const tools = new Map<string, string>();
  const entries: Entry[] = [];
  const named = ({ type }: JsonObject) => textPart(`[A file of the type ${type}]`);
  const messages = relayed.map(({ message }) => messageOf(message, tools, named));
  if (messages[0]?.role !== "system") messages.unshift({ role: "system", parts: [textPart("")] });
  for (const message of messages) withEntry(entries, { message });
  const { name, provider, adapter, fields } = head;
  const own = { name, provider, adapter, model: String(fields.model), stream: false, params: {}, tools: [] };
  const filled = { ...own, logged: "", toolsDigest: "", digest: "", bytes: 0 };
  return { head: filled, entries, files: { limits: {} }, digest, bytes };
});

/** `tools` collects the tool of each call, which a result does not name. */
function messageOf(message: JsonObject, tools: Map<string, string>, filePart: (part: JsonObject) => Part): Message {
  const text = chatText(message);
  if (isSystem(message)) return { role: "system", parts: [textPart(text)] };
  if (message.role === "tool") {
    const id = asText(message.tool_call_id ?? "");
    const files = chatFiles(message);
    return {
      role: "tool",
      parts: [{ type: "result", id, name: tools.get(id) ?? "unknown", text }, ...files.map(filePart)],
    };
  }
  if (message.role !== "assistant") {
    const parts = objectsIn(message.content).map((part) =>
      "text" in part ? textPart(asText(part.text)) : filePart(part),
    );
    return { role: "user", parts: parts.length > 0 ? parts : [textPart(text)] };
  }
  const calls = chatCalls(message).map((call): CallPart => {
    tools.set(call.id, call.name);
    return { type: "call", ...call, arguments: isJsonObject(parseJson(call.arguments)) ? call.arguments : "{}" };
  });
  return { role: "assistant", parts: [...(text === "" ? [] : [textPart(text)]), ...calls] };
}

function fileIn(part: JsonObject): Part {
  const { url, file_data: given = url, filename = "file" } = asObject(part.image_url ?? part.file);
  const [head, type] = /^data:([^,;]+)[^,]*;base64,/.exec(String(given)) ?? [];
  if (!head || !type) throw new Error("It takes a file only as an image or a PDF in a data: address.");
  const data = String(given).slice(head.length);
  const digest = sha256(data);
  const file = { id: digest.slice(0, 32), name: asText(filename), type, sha256: digest, bytes: data.length };
  return { type: "file", file, revision: 0, textBytes: 0, data };
}

/** Gives a reply its reasoning and signatures back, which the chat-completions format has no place for. */
function withLayout(message: Message, { layout, reasoning }: JsonObject): Message {
  if (!Array.isArray(layout)) return message;
  const thoughts = Array.isArray(reasoning) ? [...reasoning] : [];
  const waiting = [...message.parts];
  const parts = objectsIn(layout).flatMap(({ type, meta }): Part[] => {
    const signed = isJsonObject(meta) && { meta };
    if (type === "reasoning") return [{ type, text: asText(thoughts.shift() ?? ""), ...signed }];
    const index = waiting.findIndex((part) => part.type === type);
    return index < 0 ? [] : waiting.splice(index, 1).map((part) => ({ ...part, ...signed }));
  });
  // Providers refuse reasoning that nothing follows.
  return parts.at(-1)?.type === "reasoning" ? message : { ...message, parts: [...parts, ...waiting] };
}

function sdkOptions(fields: JsonObject): JsonObject {
  const { tool_choice: choice, stop, response_format: format } = fields;
  const options = {
    maxOutputTokens: fields.max_completion_tokens ?? fields.max_tokens,
    temperature: fields.temperature,
    topP: fields.top_p,
    presencePenalty: fields.presence_penalty,
    frequencyPenalty: fields.frequency_penalty,
    seed: fields.seed,
    stopSequences: stop && [stop].flat(),
    toolChoice: isJsonObject(choice)
      ? { type: "tool", toolName: asObject(choice.function).name }
      : choice && { type: choice },
    responseFormat: asObject(format).type === "json_object" ? { type: "json" } : null,
  };
  return toJson(Object.fromEntries(Object.entries(options).filter(([, value]) => value !== null))) as JsonObject;
}
