import { z } from "zod";

export type Json = null | boolean | number | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

/** This schema is for values that came out of `JSON.parse`. They pass through untouched, key order included. */
export const json = z.custom<Json>((value) => value !== undefined);
export const jsonObject = z.custom<JsonObject>(isJsonObject, "expected an object");

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** The fields of a value whose shape is not known. Anything but an object has none. */
export const asObject = (value: unknown): JsonObject => (isJsonObject(value) ? value : {});

/** The value as it will read back from the log. Throws on what JSON cannot hold, such as a cycle or a bigint. */
export function toJson(value: unknown): Json {
  return JSON.parse(JSON.stringify(value) ?? "null");
}

/** A deep copy that shares its strings with the original, so it costs little however long they are. */
export function copyOf(value: Json): Json {
  if (Array.isArray(value)) return value.map(copyOf);
  if (!isJsonObject(value)) return value;
  const copy = { ...value };
  for (const key in copy) if (typeof copy[key] === "object") copy[key] = copyOf(copy[key]);
  return copy;
}

export function parseJson(text: string): Json | undefined {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** The same text for equal values, whatever the order of their keys. */
export function canonicalJson(value: unknown): string {
  return JSON.stringify(value, (_key, inner) =>
    isJsonObject(inner) ? Object.fromEntries(Object.entries(inner).sort(([a], [b]) => (a < b ? -1 : 1))) : inner,
  );
}

export function sameJson(a: unknown, b: unknown): boolean {
  return a === b || canonicalJson(a) === canonicalJson(b);
}

/** A faster `sameJson` for parsed JSON values. It writes no text, and stops at the first difference. */
export function equalJson(a: Json | undefined, b: Json | undefined): boolean {
  if (a === b) return true;
  if (Array.isArray(a) && Array.isArray(b)) return a.length === b.length && a.every((item, i) => equalJson(item, b[i]));
  if (!isJsonObject(a) || !isJsonObject(b)) return false;
  const keys = Object.keys(a);
  return (
    keys.length === Object.keys(b).length && keys.every((key) => Object.hasOwn(b, key) && equalJson(a[key], b[key]))
  );
}

export function nestsDeeperThan(value: unknown, levels: number): boolean {
  if (typeof value !== "object" || value === null) return false;
  return levels === 0 || Object.values(value).some((inner) => nestsDeeperThan(inner, levels - 1));
}

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|[-\d][\d.eE+-]*/g;

/** Parses JSON, keeping an integer that is too large for a number as a string, since rounding would change an id. */
export function parseExactJson(text: string): Json | undefined {
  const value = parseJson(text);
  if (value === undefined || !/\d{16}/.test(text)) return value;
  const isRounded = (token: string) => /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token));
  return parseJson(text.replace(STRING_OR_NUMBER, (token) => (isRounded(token) ? `"${token}"` : token)));
}

/** The digits that every decimal keeps on its way through a JavaScript number. */
const EXACT_DIGITS = 15;

/**
 * The first number in this JSON text that parsing could turn into another integer. A magnitude such as 6.02e23 is
 * not one, since the few digits that it has survive.
 */
function inexactNumberIn(text: string): string | undefined {
  for (const [token] of text.matchAll(STRING_OR_NUMBER)) {
    const size = token.startsWith('"') ? 0 : Math.abs(Number(token));
    if (!(size > Number.MAX_SAFE_INTEGER)) continue;
    const [mantissa = "", exponent] = token.split(/e/i);
    if (size === Infinity || exponent === undefined || mantissa.replace(/\D/g, "").length > EXACT_DIGITS) return token;
  }
  return undefined;
}

/** The message that refuses JSON with such a number, or undefined if the text has none. */
export function inexactNumberProblem(text: string): string | undefined {
  if (!/\d{16}|\de/i.test(text)) return undefined;
  const token = inexactNumberIn(text);
  return (
    token &&
    `The number ${token.slice(0, 100)} is too large to be kept exact: the limit is ${Number.MAX_SAFE_INTEGER}. Write it as a string.`
  );
}
