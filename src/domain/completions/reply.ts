/** Writes a logged reply in the chat-completions format. The same reply always gives the same bytes. */

import type { Finish, Reply } from "../agent/events.ts";
import type { ModelResponse } from "../agent/model-requests.ts";
import type { ReplyUsage } from "../agent/usage.ts";
import type { JsonObject } from "../core/json.ts";
import type { Instant } from "../core/time.ts";
import { wireId } from "../task/call-ids.ts";

/** What every chunk of one reply repeats. */
export interface Envelope {
  id: string;
  model: string;
  at: Instant;
}

/** A caller matches results to calls by their ids, and some servers give none, or the same one twice. */
export function withCallIds(reply: Reply, request: number): Reply {
  const calls = reply.calls.map((call, index) => {
    const isOwn =
      call.providerId && reply.calls.findIndex(({ providerId }) => providerId === call.providerId) === index;
    return isOwn ? call : { ...call, providerId: wireId({ step: request, index }) };
  });
  return { ...reply, calls };
}

export function replyMessage({ text, calls, extra, thinking, reasoning = [] }: Reply): JsonObject {
  const thought = [thinking ?? [], reasoning].flat().join("\n\n");
  const asked = calls.map(({ providerId: id, name, arguments: written, extra: own }) => ({
    ...own,
    ...{ id, type: "function", function: { name, arguments: written || "{}" } },
  }));
  return {
    ...(thought !== "" && { reasoning_content: thought }),
    ...extra,
    role: "assistant",
    content: text === "" && calls.length > 0 ? null : text,
    ...(calls.length > 0 && { tool_calls: asked }),
  };
}

function finishReason(finish: Finish, { calls }: Reply): string {
  if (finish === "stop") return calls.length > 0 ? "tool_calls" : "stop";
  return finish === "length" ? "length" : "content_filter";
}

function chatUsage({ inputTokens, outputTokens, cachedTokens, reasoningTokens = 0 }: ReplyUsage): JsonObject {
  return {
    prompt_tokens: inputTokens,
    completion_tokens: outputTokens,
    total_tokens: inputTokens + outputTokens,
    prompt_tokens_details: { cached_tokens: cachedTokens },
    completion_tokens_details: { reasoning_tokens: reasoningTokens },
  };
}

const headOf = ({ id, model, at }: Envelope, object: string) => ({ id, object, created: Math.floor(at / 1000), model });

export function completionOf(envelope: Envelope, { reply, finish, usage }: ModelResponse): JsonObject {
  const choice = { index: 0, message: replyMessage(reply), finish_reason: finishReason(finish, reply) };
  return { ...headOf(envelope, "chat.completion"), choices: [choice], usage: chatUsage(usage) };
}

export function chunkOf(envelope: Envelope, delta: JsonObject, finish: string | null = null): JsonObject {
  return { ...headOf(envelope, "chat.completion.chunk"), choices: [{ index: 0, delta, finish_reason: finish }] };
}

/** The chunks that end a stream. They have the text too, unless that has been streamed. */
export function lastChunks(
  envelope: Envelope,
  { reply, finish, usage }: ModelResponse,
  { hasBegun, withUsage }: { hasBegun: boolean; withUsage: boolean },
): JsonObject[] {
  const { role = null, content = null, tool_calls: calls, ...rest } = replyMessage(reply);
  const indexed = Array.isArray(calls) ? calls.map((call, index) => ({ index, ...(call as JsonObject) })) : undefined;
  const delta = { ...(!hasBegun && { role, content }), ...rest, ...(indexed && { tool_calls: indexed }) };
  return [
    ...(Object.keys(delta).length > 0 ? [chunkOf(envelope, delta)] : []),
    chunkOf(envelope, {}, finishReason(finish, reply)),
    ...(withUsage ? [{ ...chunkOf(envelope, {}), choices: [], usage: chatUsage(usage) }] : []),
  ];
}

export const serverSent = (data: JsonObject | "[DONE]"): string =>
  `data: ${typeof data === "string" ? data : JSON.stringify(data)}\n\n`;

export function errorBody(message: string, status: number, code: string | null = null): JsonObject {
  return { error: { message, type: status < 500 ? "invalid_request_error" : "server_error", param: null, code } };
}
