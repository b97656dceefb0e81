import type { Scrub } from "./redaction.ts";

const SECRET_MIN_CHARS = 8;
const HIDDEN = "[secret]";

const escaped = (secret: string) => [
  secret,
  encodeURIComponent(secret.toWellFormed()),
  JSON.stringify(secret).slice(1, -1),
  secret.replaceAll("/", "\\/"),
];

/** Returns the forms in which a server may echo these values. Short values are not treated as secrets. */
export function formsOf(values: readonly string[]): string[] {
  return values
    .flatMap((value) => [value, value.replace(/^\w+ +/, "")])
    .filter((secret) => secret.length >= SECRET_MIN_CHARS)
    .flatMap(escaped);
}

/** The longest forms come first, so that a secret which contains another is hidden whole. */
function anyOf(forms: string[]): string {
  const longestFirst = [...new Set(forms)].sort((a, b) => b.length - a.length);
  return longestFirst.map((form) => form.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|");
}

/** Returns a function that replaces these values in a text with "[secret]". */
export function scrubber(values: readonly string[]): Scrub {
  const forms = formsOf(values);
  if (forms.length === 0) return (text) => text;
  const pattern = new RegExp(anyOf(forms), "g");
  return (text) => (text.length < SECRET_MIN_CHARS ? text : text.replace(pattern, HIDDEN));
}

/**
 * Like `scrubber`, for values that are secret whatever their length. A short one is hidden only where it is a whole word.
 * It also finds a value in a form's body, and anywhere within base64, which is how Basic authentication sends one.
 */
export function strictScrubber(given: readonly string[]): Scrub {
  const values = given.map((value) => value.trim());
  const long = scrubber([...values, ...values.flatMap((value) => [inForm(value), ...inBase64(value)])]);
  const short = values.filter(({ length }) => length > 0 && length < SECRET_MIN_CHARS).flatMap(escaped);
  if (short.length === 0) return long;
  const pattern = new RegExp(`(?<![a-zA-Z\\d])(?:${anyOf(short)})(?![a-zA-Z\\d])`, "g");
  return (text) => long(text).replace(pattern, HIDDEN);
}

const inForm = (value: string) => new URLSearchParams({ "": value }).toString().slice(1);

/** Base64 takes three bytes at a time, so what comes before a value shifts it, and its neighbours blur its ends. */
function inBase64(value: string): string[] {
  const bytes = Buffer.from(value);
  const cores = [0, 1, 2].map((before) =>
    Buffer.concat([Buffer.alloc(before), bytes])
      .toString("base64")
      .slice(Math.ceil((before * 4) / 3), Math.floor(((before + bytes.length) * 4) / 3)),
  );
  return [bytes.toString("base64"), ...cores];
}
