import { LRUCache } from "lru-cache";
import { isSystem } from "../../domain/agent/request/from-chat.ts";
import { entryOf, type RelayedEntry } from "../../domain/agent/request/relayed.ts";
import { type Chat, conversationDigests, redactedChat, turnDigest } from "../../domain/completions/chat.ts";
import { equalJson, type JsonObject } from "../../domain/core/json.ts";
import type { Redaction } from "../../domain/redaction/redaction.ts";
import type { Log } from "../log/log.ts";

/** A request after redaction, with the digest of each message and of the conversation up to each. */
export interface Conversation {
  chat: Chat;
  entries: RelayedEntry[];
  prefixes: string[];
}

interface Prepared extends Conversation {
  given: JsonObject[];
  redaction: Redaction;
}

const KEPT_BYTES = 64 * 1024 * 1024;

/** Purged by the machine's own timer, since that only frees memory. */
const newPrepared = () =>
  new LRUCache<string, Prepared>({
    ...{ max: 1000, maxSize: KEPT_BYTES, ttl: 300_000, ttlAutopurge: true },
    sizeCalculation: ({ entries }) => 2 * entries.reduce((sum, { bytes }) => sum + bytes, 0),
  });

/**
 * Redacts and digests a request. Each request repeats the one before, and comparing a message costs far less than that
 * work, so it is done only for what is new. `caller` keeps the callers apart.
 */
export function prepareConversation(log: Log, caller: string, { fields, messages: given }: Chat): Conversation {
  const redaction = log.redaction();
  const known = log.shared.cache(newPrepared);
  const key = `${caller} ${turnDigest(given.find((message) => !isSystem(message)) ?? {})}`;
  const found = known.get(key);
  const earlier = found?.redaction === redaction ? found : undefined;
  const entries: RelayedEntry[] = [];
  const prefixes: string[] = [];
  for (const [index, message] of given.entries()) {
    const kept = equalJson(message, earlier?.given[index]) ? earlier?.entries[index] : undefined;
    const entry = kept ?? entryOf(redactedChat({ fields: {}, messages: [message] }, redaction).messages[0] ?? {});
    const before = prefixes.at(-1);
    const keptPrefix = kept && before === earlier?.prefixes[index - 1] ? earlier?.prefixes[index] : undefined;
    entries.push(entry);
    prefixes.push(keptPrefix ?? conversationDigests([entry.message], before)[0] ?? "");
  }
  const chat = {
    ...redactedChat({ fields, messages: [] }, redaction),
    messages: entries.map(({ message }) => message),
  };
  known.set(key, { chat, entries, prefixes, given, redaction });
  return { chat, entries, prefixes };
}
