import { z } from "zod";
import { CENTURY_MS, parseDuration } from "../core/time.ts";
import { DAY_MS } from "../core/zone.ts";

/** How long something is kept, with the words that the config has for it. */
export interface Period {
  text: string;
  ms: number;
}

const CALENDAR = /^(\d+(?:\.\d+)?)\s*(?:(y|yrs?|years?)|mos?|months?)$/i;

/** Years and months are rounded up to days, so that a period is never shorter than the calendar makes it. */
function lengthOf(text: string): number | undefined {
  const [, amount, years] = CALENDAR.exec(text) ?? [];
  if (amount === undefined) return parseDuration(text);
  return Math.ceil(Number(amount) * (years ? 365.25 : 31)) * DAY_MS;
}

const HINT = 'expected a period such as "90d", "6 months" or "7y"';

export const period = z.string({ error: HINT }).transform((given, context): Period => {
  const text = given.trim();
  const ms = lengthOf(text);
  if (ms !== undefined && ms <= CENTURY_MS) return { text, ms };
  context.addIssue({ code: "custom", message: ms ? `"${text}" is longer than 100 years` : `${HINT}, not "${text}"` });
  return z.NEVER;
});
