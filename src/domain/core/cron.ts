import { Cron } from "croner";
import { z } from "zod";
import { messageOf } from "./errors.ts";
import type { Instant } from "./time.ts";
import { instantsAt, offsetsAround } from "./zone.ts";

const patterns = new Map<string, Cron>();
const CACHED_PATTERNS_MAX = 2000;

/** The library only matches fields against wall times. Daylight saving changes are handled in this file. */
function patternOf(expression: string): Cron {
  if (patterns.size >= CACHED_PATTERNS_MAX) patterns.clear();
  const pattern = patterns.get(expression) ?? new Cron(expression, { utcOffset: 0 });
  patterns.set(expression, pattern);
  return pattern;
}

function cronProblem(expression: string): string | undefined {
  // With a colon, the library would take it for a single date.
  if (expression.includes(":")) return "it has no colons";
  try {
    return patternOf(expression).nextRun(new Date(Date.UTC(2025, 0))) ? undefined : "it names a day that never comes";
  } catch (error) {
    return messageOf(error).replace(/^CronPattern: /, "");
  }
}

export const cronSchema = z
  .string()
  .trim()
  .max(200)
  .superRefine((expression, context) => {
    const problem = cronProblem(expression);
    const message = `"${expression}" is not a schedule such as "0 9 * * MON" or "@daily": ${problem}`;
    if (problem) context.addIssue({ code: "custom", message });
  });

/** A wall time that occurs twice when the clocks go back fires once, unless the schedule is for every hour. */
export function nextCronInstant(expression: string, timeZone: string, after: Instant): Instant | null {
  const pattern = patternOf(expression);
  const fields = expression.split(/\s+/);
  const everyHour = /^@hourly$/i.test(expression) || fields[fields.length > 5 ? 2 : 1] === "*";
  let best = Infinity;
  // Near a change of the clocks, a later wall time can be an earlier instant.
  for (let wall = after + Math.min(...offsetsAround(after, timeZone)); ; ) {
    wall = pattern.nextRun(new Date(wall))?.getTime() ?? Infinity;
    if (wall === Infinity || (best < Infinity && wall - Math.max(...offsetsAround(wall, timeZone)) >= best)) break;
    const instants = instantsAt(wall, timeZone).slice(0, everyHour ? 2 : 1);
    best = Math.min(best, ...instants.filter((instant) => instant > after));
  }
  return best === Infinity ? null : best;
}
