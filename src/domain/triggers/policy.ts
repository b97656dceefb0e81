import { asUuid, sha256 } from "../core/digest.ts";
import type { Instant } from "../core/time.ts";
import { isActive } from "../task/lifecycle.ts";
import { statusOf, waitingFor } from "../task/status.ts";
import type { Task } from "../task/task.ts";
import type { NewTriggerEvent } from "./events.ts";
import { isInHours, skipped } from "./schedule.ts";
import type { Trigger } from "./state.ts";

/** What decides whether a trigger may start a run, beyond the trigger's own stream. */
export interface RunConditions {
  lastRun: Task | undefined;
  /** Why the agent cannot start, if it cannot. */
  agentProblem: string | undefined;
  capped: boolean;
}

/** Why no run may start now: a skip event to log, or "wait" to decide again soon. Undefined lets a run start. */
export function reasonNotToRun(
  trigger: Trigger,
  instant: Instant | null,
  conditions: RunConditions,
  now: Instant,
): NewTriggerEvent | "wait" | undefined {
  const { rules } = trigger;
  const late = instant !== null && now - instant > rules.graceMs;
  if (!isInHours(rules, instant ?? now) || (late && !isInHours(rules, now))) return skipped("hours", instant);
  if (isTooSoon(trigger, now)) return "wait";
  if (rules.overlap !== "allow" && conditions.lastRun && isWorking(conditions.lastRun, rules.stalledAfterMs, now)) {
    return rules.overlap === "wait" || (late && rules.missed === "all") ? "wait" : skipped("overlap", instant);
  }
  if (conditions.capped) return skipped("cap", instant);
  return conditions.agentProblem === undefined ? undefined : skipped("agent", instant, conditions.agentProblem);
}

export function isTooSoon({ last, rules }: Trigger, now: Instant): boolean {
  return last !== null && now < last.at + rules.minGapMs;
}

/** A run counts as stalled, not working, if it waits for a person or has made no progress for too long. */
function isWorking(run: Task, stalledAfterMs: number, now: Instant): boolean {
  if (!isActive(run.lifecycle)) return false;
  const needsPerson = waitingFor(run).some(
    (reason) => reason !== "TIMER" && reason !== "CHILDREN" && reason !== "SIGNAL",
  );
  if (needsPerson && statusOf(run) === "WAITING") return false;
  // Retries of a failing model update the task, but do not count as progress.
  const progressAt = run.lifecycle.error === null ? run.updatedAt : run.conversation.lastActiveAt;
  return now - progressAt < stalledAfterMs;
}

export function pausedForFailing(count: number, what: string, cause: string | null): NewTriggerEvent {
  const message = `${count} ${what} in a row failed. Fix the cause, then resume the trigger.${cause ? ` ${cause}` : ""}`;
  return { type: "TriggerPaused", data: { cause: "failures" }, content: { message } };
}

/** Gives the skip event, followed by a pause if the trigger has now failed too often in a row. */
export function skipOrPause({ errors, rules }: Trigger, skip: NewTriggerEvent): NewTriggerEvent[] {
  if (skip.type !== "TriggerSkipped" || !skip.content || errors + 1 < rules.maxFailures) return [skip];
  return [skip, pausedForFailing(errors + 1, "attempts to start a run", skip.content.message)];
}

/** Every process derives the same id, so that a run which is created twice is one task. */
export function runId(tenantRef: string | null, trigger: string, key: string | number): string {
  return asUuid(sha256(JSON.stringify(["run", trigger, key, ...(tenantRef === null ? [] : [tenantRef])])));
}
