import { notFound, type PerdureError } from "../core/errors.ts";
import { type Json, sameJson } from "../core/json.ts";
import type { Instant } from "../core/time.ts";
import type { NewTriggerEvent, TriggerRules } from "./events.ts";
import { INSTANTS_MAX, instantsOf, missed } from "./schedule.ts";
import { isSameTiming, type Trigger } from "./state.ts";

export interface TriggerDefinition {
  rules: Omit<TriggerRules, "subjectRef">;
  goal: string;
  input?: Json | undefined;
  context: Json;
  subject: string | null;
}

export function defineTrigger(
  trigger: Trigger | undefined,
  { rules: given, goal, input, context }: TriggerDefinition,
  subjectRef: string | null,
  now: Instant,
): NewTriggerEvent[] {
  const rules = { ...given, subjectRef };
  const known = trigger?.removed === false ? trigger : undefined;
  const content = { goal, ...(input !== undefined && { input }), context };
  if (known && sameJson([known.rules, known.goal, known.input, known.context], [rules, goal, input, context]))
    return [];
  const isPast = rules.at !== null && rules.at <= now && rules.at !== known?.rules.at;
  return [
    ...(known && !isSameTiming(known.rules, rules) ? missedSinceCursor(known, now) : []),
    { type: "TriggerDefined", data: rules, content },
    ...missed(isPast ? [rules.at ?? now] : [], "late"),
  ];
}

export function pauseTrigger({ paused }: Trigger): NewTriggerEvent[] {
  return paused ? [] : [{ type: "TriggerPaused", data: { cause: "request" }, content: null }];
}

/** Runs that came due during the pause are recorded as missed, and are not caught up. */
export function resumeTrigger(trigger: Trigger, now: Instant): NewTriggerEvent[] {
  if (!trigger.paused) return [];
  return [...missedSinceCursor(trigger, now), { type: "TriggerResumed", data: {}, content: null }];
}

function missedSinceCursor(trigger: Trigger, now: Instant): NewTriggerEvent[] {
  return missed(instantsOf(trigger, trigger.cursor, now, 10 * INSTANTS_MAX), trigger.paused ? "paused" : "late");
}

export function removeTrigger(trigger: Trigger, now: Instant): NewTriggerEvent[] {
  return trigger.removed
    ? []
    : [...missedSinceCursor(trigger, now), { type: "TriggerRemoved", data: {}, content: null }];
}

export const noSuchTrigger = (name: string): PerdureError => notFound("trigger", name);
