import { nextCronInstant } from "../core/cron.ts";
import { truncate } from "../core/text.ts";
import type { Instant } from "../core/time.ts";
import { DAY_MS, wallTime } from "../core/zone.ts";
import type { NewTriggerEvent, SkipReason, TriggerRules } from "./events.ts";
import type { Trigger } from "./state.ts";

/** The most instants that one event accounts for. */
export const INSTANTS_MAX = 1000;

function instantAfter({ rules, since }: Trigger, after: Instant): Instant | null {
  const { kind, cron, everyMs, at, timeZone } = rules;
  if (cron !== null) return nextCronInstant(cron, timeZone, after);
  if (kind === "INTERVAL" && everyMs !== null) return since + (Math.floor((after - since) / everyMs) + 1) * everyMs;
  return at !== null && at > after ? at : null;
}

/** The first instants of the schedule after `after`, up to `upTo`. */
export function instantsOf(trigger: Trigger, after: Instant, upTo: Instant, count: number): Instant[] {
  const instants: Instant[] = [];
  while (instants.length < count) {
    const instant = instantAfter(trigger, instants.at(-1) ?? after);
    if (instant === null || instant > upTo) break;
    instants.push(instant);
  }
  return instants;
}

/** Hours that run past midnight belong to the day on which they begin. */
export function isInHours({ hours, timeZone }: TriggerRules, instant: Instant): boolean {
  if (!hours) return true;
  const sinceOpening = wallTime(instant, timeZone) - hours.from * 60_000;
  const openMs = (hours.to * 60_000 - hours.from * 60_000 + DAY_MS) % DAY_MS || DAY_MS;
  return sinceOpening % DAY_MS < openMs && hours.days.includes(new Date(sinceOpening).getUTCDay());
}

export function nextTimes(trigger: Trigger, now: Instant, count: number): Instant[] {
  if (trigger.paused || trigger.removed) return [];
  const times: Instant[] = [];
  let after = Math.max(now, trigger.cursor);
  for (let looked = 0; times.length < count && looked < 20 * INSTANTS_MAX; looked++) {
    const instant = instantAfter(trigger, after);
    if (instant === null) break;
    if (isInHours(trigger.rules, instant)) times.push(instant);
    after = instant;
  }
  return times;
}

export function missed(instants: Instant[], reason: "late" | "paused"): NewTriggerEvent[] {
  const [instant, last] = [instants[0], instants.at(-1)];
  if (instant === undefined || last === undefined) return [];
  return [{ type: "TriggerMissed", data: { reason, instant, last, count: instants.length }, content: null }];
}

export function skipped(reason: SkipReason, instant: Instant | null, message?: string): NewTriggerEvent {
  const content = message === undefined ? null : { message: truncate(message, 2000) };
  return { type: "TriggerSkipped", data: { reason, instant, sleepUntil: null }, content };
}

/** Picks the passed instant to act on, and records the earlier ones as missed, as the trigger's policy says. */
export function dueInstant(trigger: Trigger, now: Instant): { misses: NewTriggerEvent[]; instant?: Instant } {
  const { missed: policy, graceMs } = trigger.rules;
  const passed = instantsOf(trigger, trigger.cursor, now, policy === "all" ? 1 : INSTANTS_MAX + 1);
  if (passed.length > INSTANTS_MAX) return { misses: missed(passed.slice(0, -1), "late") };
  const instant = passed.at(-1);
  if (instant === undefined || (policy === "skip" && now - instant > graceMs))
    return { misses: missed(passed, "late") };
  return { misses: missed(passed.slice(0, -1), "late"), instant };
}

/** Each check that finds no work doubles the number of instants that are skipped. */
export function skippedAsIdle(trigger: Trigger, instant: Instant): NewTriggerEvent {
  const count = Math.min(2 ** trigger.idle, INSTANTS_MAX);
  const sleepUntil = instantsOf(trigger, instant, instant + (trigger.rules.maxSleepMs ?? 0), count).at(-1) ?? null;
  return { type: "TriggerSkipped", data: { reason: "idle", instant, sleepUntil }, content: null };
}
