/** This file is frozen, since requests that any release logged must rebuild byte for byte. */

import { sha256 } from "../../core/digest.ts";
import { isJsonObject, type Json, type JsonObject } from "../../core/json.ts";
import { loggedText } from "../../core/text.ts";

/**
 * A template is JSON in which these objects stand for values. Other people's JSON enters only through `$ref`.
 * - `{ $ref: [source, ...path] }`: a logged value. The source is a revision of the task, or "agent".
 * - `{ $text: template, start?, end? }`: that value as text (JSON unless it is a string), sliced by UTF-16 units.
 * - `{ $join: templates }`: texts, joined.
 * - `{ $merge: templates }`: objects, merged from left to right.
 */
export type Template = Json;

export type Sources = (source: number | "agent") => unknown;

export function fill(template: Template, sources: Sources): Json {
  if (Array.isArray(template)) return template.map((item) => fill(item, sources));
  if (!isJsonObject(template)) return template;
  if (Array.isArray(template.$ref)) return lookUp(template.$ref, sources);
  if (Array.isArray(template.$join)) return template.$join.map((item) => fill(item, sources)).join("");
  if (Array.isArray(template.$merge)) return Object.assign({}, ...template.$merge.map((item) => fill(item, sources)));
  if (template.$text !== undefined) {
    const { start, end } = template as { start?: number; end?: number };
    return loggedText(fill(template.$text, sources)).slice(start, end);
  }
  // A copy, so that a key such as "__proto__" stays an ordinary one.
  const filled = { ...template };
  for (const key in filled) if (typeof filled[key] === "object") filled[key] = fill(filled[key], sources);
  return filled;
}

function lookUp([source, ...path]: Json[], sources: Sources): Json {
  const root = sources(source as number | "agent") as Json | undefined;
  const value = path.reduce<Json | undefined>((inner, key) => (inner as JsonObject | undefined)?.[String(key)], root);
  if (value === undefined)
    throw new Error(`A logged request points at ${[source, ...path].join("/")}, which is missing.`);
  return value;
}

/** The digest and the size of a request up to some point. */
export interface Prefix {
  digest: string;
  bytes: number;
}

export function rollingDigest(before: Prefix | undefined, value: unknown): Prefix {
  const text = JSON.stringify(value);
  return { digest: sha256((before?.digest ?? "") + text), bytes: (before?.bytes ?? 0) + Buffer.byteLength(text) };
}

/** Takes the middle out of a text that is longer than `clip`. */
export function clippedText(text: string, clip: number): string {
  const half = Math.ceil(clip / 2);
  return text.length > clip ? `${text.slice(0, half)}\n[Cut.]\n${text.slice(-half)}`.toWellFormed() : text;
}

export const CUT_ARGUMENTS = '{"cut":true}';
