import { z } from "zod";
import { type Instant, isoTime } from "./time.ts";

/** A wall time is what a zone's clocks show, counted in milliseconds as if it were UTC. */

export const DAY_MS = 86_400_000;

const formats = new Map<string, Intl.DateTimeFormat>();

function formatFor(timeZone: string): Intl.DateTimeFormat {
  const format = formats.get(timeZone) ?? new Intl.DateTimeFormat("en-US", { timeZone, timeZoneName: "longOffset" });
  formats.set(timeZone, format);
  return format;
}

function isTimeZone(name: string): boolean {
  try {
    return Boolean(new Intl.DateTimeFormat("en-US", { timeZone: name }));
  } catch {
    return false;
  }
}

export const timeZoneSchema = z
  .string()
  .trim()
  .refine(isTimeZone, {
    error: ({ input }) => `"${input}" is not a time zone such as "UTC" or "Asia/Shanghai"`,
  });

export function offsetMs(instant: Instant, timeZone: string): number {
  const [, sign, hours = 0, minutes = 0] = /GMT([+-])(\d\d):(\d\d)/.exec(formatFor(timeZone).format(instant)) ?? [];
  return (sign === "-" ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * 60_000;
}

export function wallTime(instant: Instant, timeZone: string): number {
  return instant + offsetMs(instant, timeZone);
}

/** The offsets before and after any change of the clocks near that time. */
export function offsetsAround(time: number, timeZone: string): [number, number] {
  return [offsetMs(time - DAY_MS, timeZone), offsetMs(time + DAY_MS, timeZone)];
}

/** When a zone's clocks show `wall`: twice if they were put back over it. A skipped time moves forward. */
export function instantsAt(wall: number, timeZone: string): [Instant, ...Instant[]] {
  const [before, after] = offsetsAround(wall, timeZone);
  if (before === after) return [wall - before];
  const [first = wall - before, ...rest] = [wall - before, wall - after].filter(
    (instant) => wallTime(instant, timeZone) === wall,
  );
  return [first, ...rest];
}

/** Parses a time such as `2031-01-31 09:00` in `timeZone`, unless the text has its own offset. */
export function parseTime(text: string, timeZone: string): Instant | undefined {
  const [, day, time = "00:00", zone] = LOCAL_TIME.exec(text.trim()) ?? [];
  const read = Date.parse(`${day}T${time}${zone ?? "Z"}`);
  // `Date.parse` reads the 30th of February as a day in March, so the day is checked by a round trip.
  if (!day || Number.isNaN(read) || !isoTime(Date.parse(day)).startsWith(day)) return undefined;
  return zone ? read : instantsAt(read, timeZone)[0];
}

const LOCAL_TIME = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(Z|[+-]\d\d:\d\d)?)?$/;

/** A date such as `2031-01-31`, and the instant at which it begins in some zone. */
export interface CalendarDay {
  day: string;
  since: Instant;
}

/** The last days of a zone's calendar, oldest first. The last is today. */
export function lastDays(count: number, now: Instant, timeZone: string): CalendarDay[] {
  const today = Math.floor(wallTime(now, timeZone) / DAY_MS);
  return Array.from({ length: count }, (_, index) => {
    const midnight = (today - count + 1 + index) * DAY_MS;
    return { day: isoTime(midnight).slice(0, 10), since: instantsAt(midnight, timeZone)[0] };
  });
}
