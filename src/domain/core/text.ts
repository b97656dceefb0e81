import { z } from "zod";
/** The longest prefix that fits in `maxBytes` of UTF-8 and splits no code point. */
export function cutToBytes(text: string, maxBytes: number): string {
  if (text.length * 3 <= maxBytes) return text;
  return text.slice(0, new TextEncoder().encodeInto(text, new Uint8Array(maxBytes)).read);
}

/** Splits a text into pieces of at most `maxBytes`, preferring a line or sentence end in a piece's second half. */
export function splitText(text: string, maxBytes: number): string[] {
  const pieces: string[] = [];
  for (let from = 0; from < text.length; from += pieces.at(-1)?.length ?? 0) {
    const piece = cutToBytes(text.slice(from), Math.max(maxBytes, 4));
    const end = Math.max(...["\n", ". ", "。"].map((mark) => piece.lastIndexOf(mark))) + 1;
    pieces.push(from + piece.length < text.length && end > piece.length / 2 ? piece.slice(0, end) : piece);
  }
  return pieces;
}

export function truncate(text: string, maxBytes: number): string {
  const kept = cutToBytes(text, maxBytes);
  return kept.length < text.length ? `${kept}…` : text;
}

/** Truncates a text to one line, for places such as the state bar where a line break would pass for a new field. */
export function singleLine(text: string, maxBytes: number): string {
  return truncate(text, maxBytes).replace(/\s+/g, " ").trim();
}

/** Lists as many lines as fit, indented, followed by a count of the rest. */
export function indentedList(lines: readonly string[], maxBytes: number): string {
  let room = maxBytes;
  const shown = lines.filter((line) => {
    room -= Buffer.byteLength(line);
    return room >= 0;
  });
  const rest = shown.length < lines.length ? [`(${lines.length - shown.length} more)`] : [];
  return [...shown, ...rest].map((line) => `\n  ${line}`).join("");
}

export const escapeRegExp = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

export function asText(value: unknown): string {
  return typeof value === "string" ? value : JSON.stringify(value);
}

const LARGE_CHARS = 64 * 1024;
const largeTexts = new WeakMap<object, string>();

/** A cached `asText` for values that never change, since fitting a request quotes a large result many times. */
export function loggedText(value: unknown): string {
  if (typeof value !== "object" || value === null) return asText(value);
  const text = largeTexts.get(value) ?? JSON.stringify(value);
  if (text.length > LARGE_CHARS) largeTexts.set(value, text);
  return text;
}

export function caseInsensitiveEnum<const Word extends string>(words: readonly Word[]) {
  return z.string().transform((text, context) => {
    const word = words.find((each) => each.toLowerCase() === text.trim().toLowerCase());
    if (!word)
      context.addIssue({ code: "custom", message: `"${text}" is not one of: ${words.join(", ").toLowerCase()}` });
    return word ?? z.NEVER;
  });
}

export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? "" : "s"}`;
