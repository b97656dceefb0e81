/** A chat-completions request, as a workflow's code or a caller of the gateway sends it. */

import { z } from "zod";
import type { ModelSettings } from "../agent/definition.ts";
import { CALLS_MAX } from "../agent/events.ts";
import { chatCalls, chatFiles, chatText, isSystem, objectsIn } from "../agent/request/from-chat.ts";
import { sha256 } from "../core/digest.ts";
import { badInput, describeIssues } from "../core/errors.ts";
import { asObject, canonicalJson, type Json, type JsonObject } from "../core/json.ts";
import { parseBoundedJson } from "../core/json-size.ts";
import { type Redaction, scrubArguments, scrubJson, scrubOf } from "../redaction/redaction.ts";

export interface Chat {
  /** All of the body but its model, its messages and how its reply is to be delivered. */
  fields: JsonObject;
  messages: JsonObject[];
}

const MESSAGES_MAX = 10_000;

const unsupported = (what: string) => z.union([z.null(), z.literal(false)], `${what} cannot be logged`).optional();

const bodySchema = z.object({
  messages: z
    .array(
      z.object({
        role: z.enum(["system", "developer", "user", "assistant", "tool"]),
        content: z.union([z.string(), z.array(z.object({ type: z.string() }))], "expected text or parts").nullish(),
        tool_calls: z.array(z.object({})).max(CALLS_MAX).nullish(),
      }),
    )
    .min(1)
    .max(MESSAGES_MAX),
  tools: z.array(z.object({ type: z.literal("function", "only a function tool can be logged") })).nullish(),
  stream: z.boolean().nullish(),
  n: z.literal(1, "only one choice can be logged").nullish(),
  logprobs: unsupported("probabilities"),
  audio: unsupported("a spoken reply"),
  functions: z.null('use "tools" in its place').optional(),
});

export function readChat(body: Json): Chat {
  const checked = bodySchema.safeParse(body);
  if (!checked.success) throw badInput(describeIssues(checked.error).slice(0, 3).join("; "));
  const { model, messages, stream, stream_options, ...fields } = asObject(body);
  return { fields, messages: objectsIn(messages) };
}

/** The model gets what the log holds, as it does in any task. */
export function redactedChat({ fields, messages }: Chat, redaction: Redaction): Chat {
  if (!redaction.secrets && !redaction.patterns) return { fields, messages };
  const scrubText = scrubOf(redaction);
  // What a pattern finds in a file's base64 is chance, and replacing it would break the file.
  const scrub = (text: string) => (/^data:[^,]{0,200};base64,[\w+/=-]*$/.test(text) ? text : scrubText(text));
  const redactedCall = (call: JsonObject): JsonObject => {
    const called = asObject(call.function);
    if (typeof called.arguments !== "string") return asObject(scrubJson(call, scrub));
    return {
      ...call,
      function: { ...called, name: scrub(String(called.name)), arguments: scrubArguments(called.arguments, scrub) },
    };
  };
  const redactedField = ([name, value]: [string, Json]): [string, Json] => {
    if (name === "tool_calls" && Array.isArray(value)) return [name, objectsIn(value).map(redactedCall)];
    return [name, name === "tool_call_id" || name === "seed" ? value : scrubJson(value, scrub)];
  };
  const redacted = (object: JsonObject) => Object.fromEntries(Object.entries(object).map(redactedField));
  return { fields: redacted(fields), messages: messages.map(redacted) };
}

/** A result of chat completions holds only text, so the files in a step's results follow them in a user's message. */
export function withResultFilesApart(messages: readonly JsonObject[]): JsonObject[] {
  let files: JsonObject[] = [];
  return messages.flatMap((message, index) => {
    if (message.role !== "tool") return [message];
    const own = chatFiles(message);
    if (own.length > 0)
      files.push(
        { type: "text", text: `[These files came with the result of the call ${message.tool_call_id}.]` },
        ...own,
      );
    const result = Array.isArray(message.content) ? { ...message, content: chatText(message) } : message;
    if (files.length === 0 || messages[index + 1]?.role === "tool") return [result];
    const content = files;
    files = [];
    return [result, { role: "user", content }];
  });
}

const OUTPUT_LIMITS = ["max_tokens", "max_completion_tokens"];

/** The body's fields for that model. The config's `params` are defaults, which the caller's own fields replace. */
export function fieldsFor({ model, stream, params, provider }: ModelSettings, { fields }: Chat, wantsStream: boolean) {
  const hasLimit = OUTPUT_LIMITS.some((name) => fields[name]);
  const defaults = Object.entries(provider ? {} : params).filter(
    ([name]) => !hasLimit || !OUTPUT_LIMITS.includes(name),
  );
  const isStreamed = stream && wantsStream;
  return {
    model,
    ...(isStreamed && { stream: true, stream_options: { include_usage: true } }),
    ...Object.fromEntries(defaults.filter(([name]) => isStreamed || name !== "stream_options")),
    ...fields,
  };
}

/** Identifies what a message says, however a client has spelled it or which of its other fields it has kept. */
export function turnDigest(message: JsonObject): string {
  const calls = chatCalls(message).map(({ id, name, arguments: written }) => [
    id,
    name,
    canonicalJson(parseBoundedJson(written || "{}") ?? written),
  ]);
  const files = chatFiles(message);
  return sha256(JSON.stringify([message.role, chatText(message).trim(), calls, files, message.tool_call_id ?? null]));
}

/**
 * For each message, a digest of the conversation up to it. System messages do not count, since many agents rewrite
 * theirs for each request, if only to put the time in it.
 */
export function conversationDigests(messages: readonly JsonObject[], before = ""): string[] {
  let digest = before;
  return messages.map((message) => {
    if (!isSystem(message)) digest = sha256(digest + turnDigest(message));
    return digest;
  });
}
