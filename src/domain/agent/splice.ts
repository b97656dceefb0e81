/**
 * The stored form of a model request, and the function that expands it. This file is frozen: requests logged by any
 * release must rebuild byte for byte, so a change here is a new version of `ModelRequested`, beside this one.
 */
import { z } from "zod";
import { sha256 } from "../core/digest.ts";
import { isJsonObject, type Json, type JsonObject, json } from "../core/json.ts";
import { loggedText } from "../core/text.ts";

/**
 * A template is JSON in which these objects stand for values. Other people's JSON enters only through `$ref`.
 * - `{ $ref: [source, ...path] }`: a logged value. The source is a revision of the task, or "agent".
 * - `{ $text: template, end? }`: that value as text (JSON unless it is a string), cut to `end` UTF-16 units.
 * - `{ $join: templates }`: texts, joined.
 * - `{ $merge: templates }`: objects, merged from left to right.
 */
export type Template = Json;

const partSchema = z.union([
  /** Keeps a range of the previous request's messages. Texts longer than `clip` lose their middle. */
  z.object({ keep: z.tuple([z.int(), z.int()]), clip: z.int().optional() }),
  /** Adds a message. `own` replaces it in requests to the model that wrote it. */
  z.object({ add: json, own: z.object({ model: z.string(), message: json }).optional() }),
  /** Appends text to the last message so far. */
  z.object({ extend: json }),
]);
export type Part = z.infer<typeof partSchema>;

export const spliceSchema = z.object({
  /** The model's name and the request's other fields. The head is left out if it has not changed. */
  head: z.object({ model: z.string(), fields: json }).optional(),
  parts: z.array(partSchema),
  /** Text that is appended to the last message of this request only, and is not kept for the next. */
  tail: z.string(),
});
export type Splice = z.infer<typeof spliceSchema>;

export type Sources = (source: number | "agent") => unknown;

interface Entry {
  message: JsonObject;
  own?: { model: string; message: JsonObject };
  digest: string;
  bytes: number;
}

/** A request, in the form that the next splice builds on. */
export interface Prompt {
  head: { model: string; template: Template; fields: JsonObject; digest: string; bytes: number };
  entries: readonly Entry[];
  tail: string;
  /** A rolling digest of the whole request, for which only the new parts are hashed. */
  digest: string;
  bytes: number;
}

export function expand(previous: Prompt | undefined, splice: Splice, sources: Sources): Prompt {
  const object = (template: Template) => fill(template, sources) as JsonObject;
  let entries: Entry[] = [];
  const push = (body: Pick<Entry, "message" | "own">) =>
    entries.push({ ...body, ...rollingDigest(entries.at(-1), body) });

  for (const part of splice.parts) {
    if ("keep" in part) {
      const kept = previous?.entries.slice(...part.keep) ?? [];
      const { clip } = part;
      if (clip !== undefined) {
        for (const { message, own } of kept)
          push({ message: clipped(message, clip), own: own && { ...own, message: clipped(own.message, clip) } });
      } else if (entries.length === 0 && part.keep[0] === 0) entries = kept;
      else for (const { message, own } of kept) push({ message, own });
    } else if ("add" in part) {
      push({
        message: object(part.add),
        own: part.own && { model: part.own.model, message: object(part.own.message) },
      });
    } else {
      push({ message: withText(entries.pop()?.message, String(fill(part.extend, sources))) });
    }
  }

  const fields = splice.head && object(splice.head.fields);
  const head =
    splice.head && fields
      ? {
          model: splice.head.model,
          template: splice.head.fields,
          fields,
          ...rollingDigest(undefined, [splice.head.model, fields]),
        }
      : previous?.head;
  if (!head) throw new Error("The first request of a task has no head.");
  const { digest, bytes } = rollingDigest(entries.at(-1), [head.digest, splice.tail]);
  return { head, entries, tail: splice.tail, digest, bytes: bytes + head.bytes };
}

/** Builds the body of a chat completions request. */
export function bodyOf({ head, entries, tail }: Prompt): JsonObject {
  const messages = entries.map(({ message, own }) => (own?.model === head.model ? own.message : message));
  messages.push(withText(messages.pop(), tail));
  return { ...head.fields, messages };
}

function rollingDigest(before: Entry | undefined, value: unknown): { digest: string; bytes: number } {
  const text = JSON.stringify(value);
  return { digest: sha256((before?.digest ?? "") + text), bytes: (before?.bytes ?? 0) + Buffer.byteLength(text) };
}

function withText(message: JsonObject | undefined, text: string): JsonObject {
  return { ...message, content: `${message?.content}${text}` };
}

function clipped(message: JsonObject, clip: number): JsonObject {
  const { content, tool_calls: calls } = message;
  const half = Math.ceil(clip / 2);
  const isLong = (text: Json | undefined): text is string => typeof text === "string" && text.length > clip;
  const clippedCall = (call: JsonObject) => {
    const called = call.function as JsonObject;
    return isLong(called.arguments) ? { ...call, function: { ...called, arguments: '{"cut":true}' } } : call;
  };
  return {
    ...message,
    ...(isLong(content) && { content: `${content.slice(0, half)}\n[Cut.]\n${content.slice(-half)}`.toWellFormed() }),
    ...(Array.isArray(calls) && { tool_calls: (calls as JsonObject[]).map(clippedCall) }),
  };
}

function fill(template: Template, sources: Sources): Json {
  if (Array.isArray(template)) return template.map((item) => fill(item, sources));
  if (!isJsonObject(template)) return template;
  if (Array.isArray(template.$ref)) return lookUp(template.$ref, sources);
  if (Array.isArray(template.$join)) return template.$join.map((item) => fill(item, sources)).join("");
  if (Array.isArray(template.$merge)) return Object.assign({}, ...template.$merge.map((item) => fill(item, sources)));
  if (template.$text !== undefined) {
    return loggedText(fill(template.$text, sources)).slice(0, template.end as number | undefined);
  }
  return Object.fromEntries(Object.entries(template).map(([key, item]) => [key, fill(item, sources)]));
}

function lookUp([source, ...path]: Json[], sources: Sources): Json {
  const root = sources(source as number | "agent") as Json | undefined;
  const value = path.reduce<Json | undefined>((inner, key) => (inner as JsonObject | undefined)?.[String(key)], root);
  if (value === undefined)
    throw new Error(`A logged request points at ${[source, ...path].join("/")}, which is missing.`);
  return value;
}
