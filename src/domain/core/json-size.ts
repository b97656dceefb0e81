import { type Json, parseJson } from "./json.ts";

/** A few megabytes of JSON can take a whole heap or stack once parsed, so bytes alone do not bound it. */
export interface JsonLimits {
  jsonDepth: number;
  jsonValues: number;
}

/** The highest limits that a config may set. They also apply where no config is at hand. */
export const MAX_JSON_LIMITS: JsonLimits = { jsonDepth: 1000, jsonValues: 1_000_000 };

/**
 * Finds the limit that this text exceeds, without parsing it. Each object, array, string, number, boolean and null is
 * one value. The scan ends with the first top-level value, as a parser's would.
 */
export function exceededJsonLimit(text: string, { jsonDepth, jsonValues }: JsonLimits): keyof JsonLimits | undefined {
  let depth = 0;
  let values = 1;
  let justOpened = false;
  for (let at = 0; at < text.length; at++) {
    const char = text[at] as string;
    if (char <= " ") continue;
    const closes = char === "}" || char === "]";
    if ((char === "," || (justOpened && !closes)) && ++values > jsonValues) return "jsonValues";
    justOpened = char === "{" || char === "[";
    if (justOpened && ++depth > jsonDepth) return "jsonDepth";
    if (closes) depth--;
    if (depth <= 0) break;
    if (char === '"') at = closingQuote(text, at);
  }
  return undefined;
}

function closingQuote(text: string, opening: number): number {
  for (let at = text.indexOf('"', opening + 1); at >= 0; at = text.indexOf('"', at + 1)) {
    let escapes = 0;
    while (text[at - 1 - escapes] === "\\") escapes++;
    if (escapes % 2 === 0) return at;
  }
  return text.length;
}

/** Each message completes a sentence such as "The payload …". */
export const JSON_LIMIT_MESSAGES: Record<keyof JsonLimits, string> = {
  jsonDepth: "nests too deeply",
  jsonValues: "holds too many values",
};

/** Parses text from a model or a server. It gives undefined if the text is not JSON or exceeds the limits. */
export function parseBoundedJson(text: string, limits = MAX_JSON_LIMITS): Json | undefined {
  return exceededJsonLimit(text, limits) ? undefined : parseJson(text);
}

/** The message for a text that exceeds the limits, or undefined if it does not. */
export function sizeProblem(text: string, limits: JsonLimits): string | undefined {
  const limit = exceededJsonLimit(text, limits);
  return limit && `The JSON ${JSON_LIMIT_MESSAGES[limit]}: limits.${limit} is ${limits[limit]}.`;
}

interface JsonSize {
  /** The size of its strings and keys, as JSON writes them. */
  bytes: number;
  values: number;
}

/** Counting stops once it is past `max`, since a value that shares its parts can be far larger than its memory. */
export function sizeOf(value: unknown, max: JsonSize): JsonSize {
  const size = { bytes: 0, values: 1 };
  const pending = [value];
  while (pending.length > 0 && size.bytes <= max.bytes && size.values <= max.values) {
    const next = pending.pop();
    if (typeof next === "string") size.bytes += Buffer.byteLength(JSON.stringify(next)) - 2;
    else if (next instanceof Uint8Array) size.bytes += next.length;
    else if (typeof next === "object" && next !== null) {
      const parts = Array.isArray(next) ? next : Object.values(next);
      size.values += parts.length;
      if (parts !== next) for (const key of Object.keys(next)) size.bytes += Buffer.byteLength(key);
      for (const part of parts) pending.push(part);
    }
  }
  return size;
}
