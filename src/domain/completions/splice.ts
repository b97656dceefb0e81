import { chatCalls, chatText } from "../agent/request/from-chat.ts";
import { expandRelayed, type RelayedEntry, type RelayedPrompt, type RelayedSplice } from "../agent/request/relayed.ts";
import { copyOf, isJsonObject, type Json, type JsonObject } from "../core/json.ts";
import type { TaskEvent } from "../task/events.ts";

/** A request in the log, which a later one can build on. */
export interface LoggedRequest {
  revision: number;
  prompt: RelayedPrompt;
}

export interface PlannedRelay {
  splice: RelayedSplice;
  prompt: RelayedPrompt;
}

type Path = (string | number)[];
type Item = RelayedSplice["items"][number];

/** A shorter text takes less room than a pointer to it. */
const QUOTED_MIN_CHARS = 64;

/** Plans how to log a request. It keeps the messages that `base` has, and points at the texts that `quotable` hold. */
export function planRelay(
  head: RelayedPrompt["head"],
  entries: readonly RelayedEntry[],
  base: LoggedRequest | undefined,
  quotable: readonly TaskEvent[],
): PlannedRelay {
  const earlier = base?.prompt.entries ?? [];
  const indexes = new Map(earlier.map(({ digest }, index) => [digest, index]));
  const texts = new Map(quotable.flatMap(({ revision, content }) => [...longTexts(content as Json, [revision])]));
  const answer = quotable.find(({ type, data }) => type === "ModelReplied" && data.request === base?.revision);
  const items: Item[] = [];
  for (const { message, digest } of entries) {
    const last = items.at(-1);
    const index = indexes.get(digest);
    if (last && "keep" in last && earlier[last.keep[1]]?.digest === digest) last.keep[1]++;
    else if (index !== undefined) items.push({ keep: [index, index + 1] });
    else
      items.push({ ...quoting(message, texts), ...(answer && repeats(message, answer) && { reply: answer.revision }) });
  }
  const isSameHead = JSON.stringify(head) === JSON.stringify(base?.prompt.head);
  const splice = { after: base?.revision ?? null, ...(!isSameHead && { head }), items };
  const sources = (source: number | "agent") => quotable.find(({ revision }) => revision === source)?.content;
  return { splice, prompt: expandRelayed(base?.prompt, splice, sources) };
}

/** Only a reply with a layout has anything that its message lacks. */
function repeats(message: JsonObject, { type, content }: TaskEvent): boolean {
  if (type !== "ModelReplied" || !content?.layout || message.role !== "assistant") return false;
  return chatText(message).trim() === content.text.trim() && chatCalls(message).length === content.calls.length;
}

function quoting(message: JsonObject, texts: ReadonlyMap<string, Path>): Extract<Item, { add: unknown }> {
  const add = copyOf(message) as JsonObject;
  const quotes = [...longTexts(message, [])].flatMap(([text, at]) => {
    const from = texts.get(text);
    if (!from) return [];
    const holder = at.slice(0, -1).reduce((inner, key) => inner[key] as JsonObject, add);
    holder[String(at.at(-1))] = null;
    return [{ at, from }];
  });
  return { add, quotes };
}

function* longTexts(value: Json, path: Path): Generator<[string, Path]> {
  if (typeof value === "string" && value.length >= QUOTED_MIN_CHARS) yield [value, path];
  else if (Array.isArray(value)) for (const [index, item] of value.entries()) yield* longTexts(item, [...path, index]);
  else if (isJsonObject(value))
    for (const [key, item] of Object.entries(value)) if (key !== "__proto__") yield* longTexts(item, [...path, key]);
}
