import type { Instant } from "../core/time.ts";
import { instantsAt, wallTime } from "../core/zone.ts";
import { foldText } from "./terms.ts";

/** From one instant up to, but not including, another. */
export type Span = [from: Instant, until: Instant];

type Unit = "day" | "week" | "month" | "year";
type Day = [year: number, month: number, day: number];

const MONTHS = "january february march april may june july august september october november december".split(" ");
const WEEKDAYS = ["sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"];
const MONTH = `(${MONTHS.map((name) => `${name.slice(0, 3)}(?:${name.slice(3)})?`).join("|")}|sept)\\b\\.?`;
const ORDINAL = "(\\d\\d?)(?:st|nd|rd|th)?\\b";
const YEAR = "((?:19|20)\\d\\d)\\b";
const COUNTS = "a|an|one|一 two|两|二 three|三 four|四 five|五 six|六 seven|七 eight|八 nine|九 ten|十".split(" ");
const UNIT_WORDS: Record<Unit, string> = {
  day: "days?|天|日|일",
  week: "weeks?|周|週間?|个?星期|주일?",
  month: "months?|[个個ヶかカ]月|개월|달",
  year: "years?|年|년",
};

/** Words for a day, week, month or year, each with how many of those units ago it is. */
const RELATIVE: [pattern: string, Unit, back: number][] = [
  ["day before yesterday|前天|一昨日|おととい|그저께", "day", 2],
  ["yesterday|last night|昨[天日晚]|きのう|어제", "day", 1],
  ["today|tonight|this (?:morning|afternoon|evening)|今[天日晚]|오늘", "day", 0],
  ["last week(?:end)?|上(?:周|週|个?星期|礼拜)|先週|지난 ?주", "week", 1],
  ["this week|(?:本|这|這)(?:周|週|个?星期)|今週|이번 ?주", "week", 0],
  ["last month|上[个個]?月|先月|지난 ?달", "month", 1],
  ["this month|本月|[这這][个個]月|今月|이번 ?달", "month", 0],
  ["last year|去年|昨年|작년", "year", 1],
  ["this year|今年|올해", "year", 0],
];

/** The times that a text names, and the text without them. A date with no year is the latest that has begun. */
export function datesIn(text: string, now: Instant, timeZone: string): { spans: Span[]; rest: string } {
  const wall = new Date(wallTime(now, timeZone));
  const today: Day = [wall.getUTCFullYear(), wall.getUTCMonth(), wall.getUTCDate()];
  const spans: Span[] = [];
  let rest = foldText(text);

  const add = (unit: Unit, [year, month, day]: Day, back = 0) => {
    const weekday = (new Date(Date.UTC(year, month, day)).getUTCDay() + 6) % 7;
    const start = (n: number) =>
      ({
        day: Date.UTC(year, month, day + n),
        week: Date.UTC(year, month, day - weekday + 7 * n),
        month: Date.UTC(year, month + n),
        year: Date.UTC(year + n, 0),
      })[unit];
    spans.push([instantsAt(start(-back), timeZone)[0], instantsAt(start(1 - back), timeZone)[0]]);
  };
  const date = (year: string | undefined, name = "", day?: string) => {
    const month = /^\d/.test(name) ? Number(name) - 1 : MONTHS.findIndex((each) => each.startsWith(name));
    const latest = today[0] - (Date.UTC(today[0], month, Number(day ?? 1)) > Date.UTC(...today) ? 1 : 0);
    add(day ? "day" : "month", [year ? Number(year) : latest, month, Number(day ?? 1)]);
  };
  const take = (pattern: string, read: (...groups: (string | undefined)[]) => void) => {
    rest = rest.replace(new RegExp(`(?<![a-z\\d])(?:${pattern})(?![a-z])`, "g"), (_whole, ...groups) => {
      read(...groups);
      return " ";
    });
  };

  take("(\\d{4})[-/](\\d\\d?)[-/](\\d\\d?)", date);
  take("(?:(\\d{4}) ?[年년] ?)?(\\d\\d?) ?[月월](?: ?(\\d\\d?) ?[日号일])?", date);
  take(`${ORDINAL} (?:of )?${MONTH}(?:,? ?${YEAR})?`, (day, month, year) => date(year, month, day));
  take(`${MONTH} (?:the )?${ORDINAL}(?:,? ?${YEAR})?`, (month, day, year) => date(year, month, day));
  take(`${MONTH},? (?:of )?${YEAR}`, (month, year) => date(year, month));
  take(`(?:in|of|during|last|early|late|mid)[ -]${MONTH}`, (month) => date(undefined, month));
  take(`(?:in|of|during) ${YEAR}|(\\d{4}) ?[年년]`, (a, b) => add("year", [Number(a ?? b), 0, 1]));
  for (const [unit, words] of Object.entries(UNIT_WORDS) as [Unit, string][]) {
    take(`(\\d{1,3}|${COUNTS.join("|")}) ?(?:${words}) ?(?:ago|以?前|전)`, (count = "") =>
      add(unit, today, Number(count) || COUNTS.findIndex((names) => names.split("|").includes(count)) + 1),
    );
  }
  take(`(?:last|on) (${WEEKDAYS.join("|")})`, (name = "") =>
    add("day", today, ((wall.getUTCDay() - WEEKDAYS.indexOf(name) + 6) % 7) + 1),
  );
  for (const [pattern, unit, back] of RELATIVE) take(pattern, () => add(unit, today, back));
  return { spans, rest };
}

const TIME_WORDS = new RegExp(
  `\\b(?:yesterday|today|tomorrow|tonight|ago|recently|(?:last|next|this|past) (?:night|week|month|year|summer|winter|spring|fall|autumn|mon|tue|wed|thu|fri|sat|sun)|(?:days|weeks|months|years)\\b|(?:19|20)\\d\\d\\b|${WEEKDAYS.join("|")}|${MONTHS.filter((name) => name !== "may").join("|")})|\\d ?[年月日년월]|昨|上周|去年|世纪`,
  "i",
);

export const tellsTime = (text: string): boolean => TIME_WORDS.test(text);

export const asksForTime = (text: string): boolean =>
  /^\W*when\b|\bhow long\b|\b(?:what|which) (?:year|month|day|date|time)\b|什么时[候间]|何时|哪一?[年天]|いつ|언제/i.test(
    text,
  );
