/**
 * The stored form of a chat-completions request that a workflow's code or a caller of the gateway wrote. This file is
 * frozen, since requests that any release logged must rebuild byte for byte.
 */

import { z } from "zod";
import { sha256 } from "../../core/digest.ts";
import { copyOf, type Json, type JsonObject, jsonObject } from "../../core/json.ts";
import { fill, type Prefix, rollingDigest, type Sources } from "./template.ts";

const path = z.array(z.union([z.string(), z.int()]));

const headSchema = z.object({
  /** The model's name in the config. */
  name: z.string(),
  provider: z.string(),
  adapter: z.string(),
  /** All of the body but its messages. */
  fields: jsonObject,
});

const itemSchema = z.union([
  /** A range of the messages of the request at `after`. */
  z.object({ keep: z.tuple([z.int(), z.int()]) }),
  /**
   * A message. Each of `quotes` puts a logged text at a path in it; `from` is a revision and a path in its content.
   * `reply` is the revision of the reply that the message repeats.
   */
  z.object({ add: jsonObject, quotes: z.array(z.object({ at: path, from: path })), reply: z.int().optional() }),
]);

export const relayedSpliceSchema = z.object({
  /** The revision of the request that this one builds on. */
  after: z.int().nullable(),
  /** The head is left out if it has not changed. */
  head: headSchema.optional(),
  items: z.array(itemSchema),
  /** What a workflow's code asked for, by which a replay knows the request again. */
  asked: z.object({ model: z.string(), conversation: z.string(), whole: z.string() }).optional(),
});
export type RelayedSplice = z.infer<typeof relayedSpliceSchema>;

export interface RelayedEntry extends Prefix {
  message: JsonObject;
  /** The reply that the message repeats, with the model that wrote it and the digest of what it answered. */
  own?: { reply: Json; author: string; answers: string };
}

export interface RelayedPrompt extends Prefix {
  head: z.infer<typeof headSchema>;
  entries: readonly RelayedEntry[];
}

export const entryOf = (message: JsonObject): RelayedEntry => ({ message, ...rollingDigest(undefined, message) });

const messagesDigest = (entries: readonly RelayedEntry[]): string =>
  sha256(entries.map(({ digest }) => digest).join(""));

export const relayedAuthor = ({ head }: RelayedPrompt): string => `${head.name} ${head.provider} ${head.fields.model}`;

export const answeredDigest = ({ tools = null }: JsonObject, entries: readonly RelayedEntry[]): string =>
  sha256(JSON.stringify(tools) + messagesDigest(entries));

/** The revisions of the events that the splice points at, apart from `after`. */
export function quotedBy({ items }: RelayedSplice): number[] {
  const revisions = items.flatMap((item) =>
    "add" in item ? [...item.quotes.map(({ from }) => Number(from[0])), item.reply ?? []].flat() : [],
  );
  return [...new Set(revisions)];
}

export function expandRelayed(base: RelayedPrompt | undefined, splice: RelayedSplice, sources: Sources): RelayedPrompt {
  const head = splice.head ?? base?.head;
  if (!head) throw new Error("A request that builds on no other has no head.");
  const entries = splice.items.flatMap((item): readonly RelayedEntry[] => {
    if ("keep" in item) return base?.entries.slice(...item.keep) ?? [];
    const message = copyOf(item.add) as JsonObject;
    for (const { at, from } of item.quotes) {
      const holder = at.slice(0, -1).reduce((inner, key) => inner[key] as JsonObject, message);
      holder[String(at.at(-1))] = fill({ $ref: from }, sources);
    }
    if (item.reply === undefined || !base) return [entryOf(message)];
    const reply = fill({ $ref: [item.reply] }, sources);
    return [
      {
        ...entryOf(message),
        own: { reply, author: relayedAuthor(base), answers: answeredDigest(base.head.fields, base.entries) },
      },
    ];
  });
  const ofMessages = { digest: messagesDigest(entries), bytes: entries.reduce((sum, { bytes }) => sum + bytes, 0) };
  return { head, entries, ...rollingDigest(ofMessages, head.fields) };
}

export const relayedBody = ({ head, entries }: RelayedPrompt): JsonObject => ({
  ...head.fields,
  messages: entries.map(({ message }) => message),
});
