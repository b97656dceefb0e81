import { isJsonObject, type Json, type JsonObject, parseExactJson } from "../core/json.ts";
import { exceededJsonLimit, MAX_JSON_LIMITS } from "../core/json-size.ts";
import type { EventTraits } from "../log/event-type.ts";
import { earliestOf, type PartialMatcher, partialPatternMatcher } from "./partial-match.ts";

export type Scrub = (text: string) => string;

export interface Redaction {
  secrets: Scrub | undefined;
  patterns: Scrub | undefined;
  /** Finds partial matches of both secrets and patterns, in a text that is still being written. */
  pending: PartialMatcher;
}

export const NO_REDACTION: Redaction = { secrets: undefined, patterns: undefined, pending: earliestOf([]) };
export const PATTERN_NAMES = ["cards", "phones", "emails"] as const;

/** A number must not follow a word or a decimal point, unless that is an escape in JSON text. */
const APART = String.raw`(?:(?<=\\[nrt])|(?<![\w+-]|\d\.))`;
const CARD = new RegExp(String.raw`${APART}[2-6]\d{3}(?:[ -]?\d){9,15}(?![\w-])`, "g");
const PHONE = new RegExp(
  String.raw`${APART}(?:\+\d(?:[ .()-]{0,2}\d){7,14}|(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}|1[3-9]\d(?:[ -]?\d{4}){2})(?![\w-])`,
  "g",
);
const EMAIL = /(?<![\w.%+-])[\w.%+-]{1,64}@[a-z\d-]{1,63}(?:\.[a-z\d-]{1,63}){1,8}/gi;

const PATTERNS: Record<(typeof PATTERN_NAMES)[number], Scrub> = {
  cards: withoutCards,
  phones: (text) => text.replace(PHONE, "[phone]"),
  emails: (text) => text.replace(EMAIL, "[email]"),
};

/** Digits beside a card, such as a year or its expiry, are read with it, so each start and each end is tried. */
function withoutCards(text: string): string {
  let [scrubbed, from] = ["", 0];
  for (let match = CARD.exec(text); match; match = CARD.exec(text)) {
    const [found] = match;
    const ends = [found.length, ...[...found.matchAll(/[ -]/g)].map(({ index }) => index).reverse()];
    const length = ends.find((end) => passesLuhn(found.slice(0, end)));
    CARD.lastIndex = match.index + (length ?? 1);
    if (length !== undefined) [scrubbed, from] = [`${scrubbed}${text.slice(from, match.index)}[card]`, CARD.lastIndex];
  }
  return scrubbed + text.slice(from);
}

function passesLuhn(written: string): boolean {
  const digits = [...written.replace(/\D/g, "")].reverse().map(Number);
  return (
    digits.length >= 13 &&
    digits.reduce((sum, digit, index) => sum + (index % 2 ? ((digit * 2) % 10) + Number(digit > 4) : digit), 0) % 10 ===
      0
  );
}

export function patternScrub(
  names: readonly (typeof PATTERN_NAMES)[number][],
  custom: Record<string, RegExp>,
): Scrub | undefined {
  const scrubs: Scrub[] = [
    ...PATTERN_NAMES.filter((name) => names.includes(name)).map((name) => PATTERNS[name]),
    ...Object.entries(custom).map(
      ([name, pattern]) =>
        (text: string) =>
          text.replace(pattern, (found) => found && `[${name}]`),
    ),
  ];
  return scrubs.length > 0 ? (text) => scrubs.reduce((scrubbed, scrub) => scrub(scrubbed), text) : undefined;
}

export function partialMatcherFor(
  names: readonly (typeof PATTERN_NAMES)[number][],
  custom: Record<string, RegExp>,
): PartialMatcher {
  const named = names.map((name) => ({ cards: CARD, phones: PHONE, emails: EMAIL })[name]);
  return earliestOf([...named, ...Object.values(custom)].map(partialPatternMatcher));
}

export function scrubOf({ secrets, patterns }: Pick<Redaction, "secrets" | "patterns">): Scrub {
  const exact = secrets ?? ((text) => text);
  return patterns ? (text) => patterns(exact(text)) : exact;
}
/** Code depends on these fields' exact values, so only secrets are redacted in them, and no patterns. */
const EXACT = new Set(["context", "idempotencyKey", "seen", "extra", "providerId", "layout", "sent"]);

/** Redacts content before it is stored. The task goes on with the result, so a replay sees what the model saw. */
export function redactContent<Content>(
  traits: EventTraits,
  content: Content,
  { secrets, patterns }: Redaction,
): Content {
  if (!(secrets || patterns) || traits.derived || !isJsonObject(content)) return content;
  const [exact, both] = [scrubOf({ secrets, patterns: undefined }), scrubOf({ secrets, patterns })];
  const field = ([name, value]: [string, Json]): [string, Json] => {
    if (traits.requestsCalls && name === "calls")
      return [
        name,
        (value as JsonObject[]).map((call) => ({ ...call, arguments: scrubArguments(String(call.arguments), both) })),
      ];
    if (name === "attachments")
      return [name, (value as JsonObject[]).map((file) => ({ ...file, name: both(String(file.name)) }))];
    return [name, scrubJson(value, EXACT.has(name) ? exact : both)];
  };
  return Object.fromEntries(Object.entries(content).map(field)) as Content;
}

/** Gives the value itself where nothing is found, so that a large, clean value is read once and never copied. */
export function scrubJson(value: Json, scrub: Scrub): Json {
  if (typeof value === "string") return scrub(value);
  if (typeof value === "number")
    return Math.abs(value) < 1e9 || scrub(String(value)) === String(value) ? value : scrub(String(value));
  if (Array.isArray(value)) return scrubItems(value, scrub);
  if (!isJsonObject(value)) return value;
  const [keys, values] = [Object.keys(value), Object.values(value)];
  const [names, scrubbed] = [scrubItems(keys, scrub), scrubItems(values, scrub)];
  if (names === keys && scrubbed === values) return value;
  const fields = new Map<string, Json>();
  for (const [index, name] of names.map(String).entries()) {
    // Keys that become the same are numbered, so that no value is lost.
    fields.set(fields.has(name) ? `${name} ${fields.size + 1}` : name, scrubbed[index] ?? null);
  }
  return Object.fromEntries(fields);
}

function scrubItems(items: Json[], scrub: Scrub): Json[] {
  let copy: Json[] | undefined;
  items.forEach((item, index) => {
    const scrubbed = scrubJson(item, scrub);
    if (scrubbed === item) return;
    copy ??= [...items];
    copy[index] = scrubbed;
  });
  return copy ?? items;
}

/** Redacts a call's arguments so that they stay valid JSON. If nothing is found, they stay exactly as written. */
export function scrubArguments(written: string, scrub: Scrub): string {
  const value = exceededJsonLimit(written, MAX_JSON_LIMITS) ? undefined : parseExactJson(written);
  if (value === undefined) return scrub(written);
  const scrubbed = scrubJson(value, scrub);
  return scrubbed === value ? written : JSON.stringify(scrubbed);
}
