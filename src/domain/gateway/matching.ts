import { chatCalls, chatText, isSystem } from "../agent/request/from-chat.ts";
import type { RelayedPrompt } from "../agent/request/relayed.ts";
import { conversationDigests, turnDigest } from "../completions/chat.ts";
import type { JsonObject } from "../core/json.ts";

/** A call's id of this length is random. Some servers only count their calls. */
const UNIQUE_ID_CHARS = 16;
/** Unrelated conversations often have the same short reply. */
const TELLING_TEXT_CHARS = 40;

/**
 * What a reply is known by if its caller has changed the history before it, as by clearing old results. It is undefined
 * if too little tells the reply from one in another conversation.
 */
export function replyKey(messages: readonly JsonObject[], reply: JsonObject, isNamedRun: boolean): string | undefined {
  const calls = chatCalls(reply);
  if (isNamedRun || calls.some(({ id }) => id.length >= UNIQUE_ID_CHARS)) return turnDigest(reply);
  if (calls.length === 0 && chatText(reply).length < TELLING_TEXT_CHARS) return undefined;
  return turnDigest(reply) + turnDigest(messages.find((message) => !isSystem(message)) ?? {});
}

/** What a task has of a request that joins it. */
export interface Overlap {
  /** The request whose reply is the message at `index`. `isExact` says that all before that is unchanged. */
  answered?: { prompt: RelayedPrompt; index: number; isExact: boolean } | undefined;
  /** The task's latest request, unless that is the one above. */
  latest?: { prompt: RelayedPrompt; hasReply: boolean } | undefined;
}

/** The indexes of the messages that the task lacks. `prefixes` are the messages' conversation digests. */
export function newMessages(
  messages: readonly JsonObject[],
  prefixes: readonly string[],
  { answered, latest }: Overlap,
): number[] {
  const repeated = new Set(
    latest && (answered || !latest.hasReply) ? conversationDigests(messagesOf(latest.prompt)) : [],
  );
  const known = Math.max(
    answered?.isExact ? answered.index : -1,
    prefixes.findLastIndex((prefix) => repeated.has(prefix)),
  );
  const lastReply = answered?.index ?? messages.findLastIndex(({ role }) => role === "assistant");
  const earlier = known < lastReply ? (answered ?? latest)?.prompt : undefined;
  const unmatched = new Map<string, number>();
  for (const key of earlier ? messagesOf(earlier).map(identityOf) : [])
    unmatched.set(key, (unmatched.get(key) ?? 0) + 1);
  const wasSent = (message: JsonObject) => {
    const key = identityOf(message);
    const count = unmatched.get(key) ?? 0;
    unmatched.set(key, count - 1);
    return count > 0;
  };
  return messages.flatMap((message, index) => {
    if (index <= known || index === answered?.index || isSystem(message)) return [];
    return index <= lastReply && wasSent(message) ? [] : [index];
  });
}

const messagesOf = ({ entries }: RelayedPrompt) => entries.map(({ message }) => message);

/** A result that its caller has shortened or cleared is still the same result. */
const identityOf = (message: JsonObject) =>
  message.role === "tool" ? `result ${message.tool_call_id}` : turnDigest(message);
