import { asUuid, sha256 } from "../core/digest.ts";
import type { Instant } from "../core/time.ts";
import { isActive } from "../task/lifecycle.ts";
import { statusOf, waitingFor } from "../task/status.ts";
import type { Task } from "../task/task.ts";
import type { NewTriggerEvent } from "./events.ts";
import { isInHours, skipped } from "./schedule.ts";
import type { Trigger } from "./state.ts";

/** What the world outside the trigger's stream says about another run. */
export interface RunConditions {
  lastRun: Task | undefined;
  /** Why the agent cannot start, if it cannot. */
  agentProblem: string | undefined;
  capped: boolean;
}

/** Why no run starts now: a skip to log, or "wait" to look again in a moment. Undefined when one may. */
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

/** A run that waits for a person is stalled, and so is one that has got nowhere for too long. */
function isWorking(run: Task, stalledAfterMs: number, now: Instant): boolean {
  if (!isActive(run.lifecycle)) return false;
  const needsPerson = waitingFor(run).some(
    (reason) => reason !== "TIMER" && reason !== "CHILDREN" && reason !== "SIGNAL",
  );
  if (needsPerson && statusOf(run) === "WAITING") return false;
  // Attempts at a model that keeps failing are events, and are no progress.
  const progressAt = run.lifecycle.error === null ? run.updatedAt : run.conversation.lastActiveAt;
  return now - progressAt < stalledAfterMs;
}

export function pausedForFailing(count: number, what: string, cause: string | null): NewTriggerEvent {
  const message = `${count} ${what} in a row failed. Fix the cause, then resume the trigger.${cause ? ` ${cause}` : ""}`;
  return { type: "TriggerPaused", data: { cause: "failures" }, content: { message } };
}

/** A skip, and a pause if it is one failure too many. */
export function skipOrPause({ errors, rules }: Trigger, skip: NewTriggerEvent): NewTriggerEvent[] {
  if (skip.type !== "TriggerSkipped" || !skip.content || errors + 1 < rules.maxFailures) return [skip];
  return [skip, pausedForFailing(errors + 1, "attempts to start a run", skip.content.message)];
}

/** The same for every process, so that a run which is created twice is one task. */
export function runId(trigger: string, key: string | number): string {
  return asUuid(sha256(JSON.stringify(["run", trigger, key])));
}
