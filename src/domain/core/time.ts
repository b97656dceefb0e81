import { z } from "zod";

/** Milliseconds since the Unix epoch. */
export type Instant = number;

/** The last result is cached, because the events of one append share their time. */
let last = { instant: Number.NaN, text: "" };

export function isoTime(instant: Instant): string {
  if (instant !== last.instant) last = { instant, text: new Date(instant).toISOString() };
  return last.text;
}

const UNITS: [pattern: RegExp, ms: number][] = [
  [/^(ms|milliseconds?)$/, 1],
  [/^(s|secs?|seconds?)$/, 1000],
  [/^(m|mins?|minutes?)$/, 60_000],
  [/^(h|hrs?|hours?)$/, 3_600_000],
  [/^(d|days?)$/, 86_400_000],
  [/^(w|weeks?)$/, 604_800_000],
];

/** Reads `90s`, `1h 30m` or `2 days` as milliseconds; undefined when any part of the text is something else. */
export function parseDuration(text: string): number | undefined {
  const trimmed = text.trim().toLowerCase();
  const parts = [...trimmed.matchAll(/(\d+(?:\.\d+)?)\s*([a-z]+)\s*/gy)];
  if (parts.length === 0 || parts.map(([whole]) => whole).join("") !== trimmed) return undefined;
  const total = parts.reduce((sum, [, amount, unit = ""]) => {
    return sum + Number(amount) * (UNITS.find(([pattern]) => pattern.test(unit))?.[1] ?? Number.NaN);
  }, 0);
  return Number.isNaN(total) ? undefined : Math.round(total);
}

/** Doubles from `firstMs` with each failure, up to `maxMs`. */
export function backoffMs(failures: number, firstMs: number, maxMs: number): number {
  return Math.min(firstMs * 2 ** failures, maxMs);
}

export const CENTURY_MS = 100 * 365 * 86_400_000;
const DURATION_HINT = 'expected a duration such as "30s", "1h 30m" or "2 days"';

export function durationUpTo(maxMs: number, maxText: string) {
  return z.string({ error: DURATION_HINT }).transform((text, context) => {
    const ms = parseDuration(text);
    if (ms !== undefined && ms > 0 && ms <= maxMs) return ms;
    const message = ms ? `"${text}" is longer than ${maxText}` : `${DURATION_HINT}, not "${text}"`;
    context.addIssue({ code: "custom", message });
    return z.NEVER;
  });
}

export const duration = durationUpTo(CENTURY_MS, "100 years");

export function durationText(ms: number): string {
  const units = Object.entries({ d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000, ms: 1 });
  const [unit, size] = units.find(([, each]) => ms % each === 0) ?? ["ms", 1];
  return `${ms / size}${unit}`;
}
