import { messageOf } from "../../domain/core/errors.ts";
import type { Instant } from "../../domain/core/time.ts";
import { taskStream } from "../../domain/log/streams.ts";
import { briefingOfCheck } from "../../domain/triggers/check-data.ts";
import type { Firing, NewTriggerEvent } from "../../domain/triggers/events.ts";
import { type RunConditions, reasonNotToRun, runId, skipOrPause } from "../../domain/triggers/policy.ts";
import { triggerStateOf } from "../../domain/triggers/saved-state.ts";
import { dueInstant, skipped, skippedAsIdle } from "../../domain/triggers/schedule.ts";
import type { Trigger } from "../../domain/triggers/state.ts";
import { agentProblem } from "../agent/deployment.ts";
import { withDeadline } from "../core/deadline.ts";
import { configured, type TriggerDeps } from "./dependencies.ts";
import { continuityOf, fired } from "./runs.ts";

const CHECK_MS = 30_000;

export async function runConditionsOf(
  { deployment, reader, spend, log }: TriggerDeps,
  { rules, last }: Trigger,
): Promise<RunConditions> {
  const mayOverlap = last && rules.overlap !== "allow" && !(await log.retirementOf(taskStream(last.data.task)));
  return {
    lastRun: mayOverlap ? await reader.find(last.data.task) : undefined,
    agentProblem: agentProblem(deployment(), rules.agent)?.message,
    capped: (await spend.reached({ agent: rules.agent, tenantRef: log.tenantRef })) !== undefined,
  };
}

/** Accounts for the instants that have passed. No events means that there is nothing to do yet. */
export async function decideOnSchedule(
  deps: TriggerDeps,
  name: string,
  trigger: Trigger,
  now: Instant,
  abort: AbortSignal,
): Promise<NewTriggerEvent[]> {
  const { misses, instant } = dueInstant(trigger, now);
  if (instant === undefined) return misses;
  const blocker = reasonNotToRun(trigger, instant, await runConditionsOf(deps, trigger), now);
  if (blocker) return blocker === "wait" ? [] : [...misses, ...skipOrPause(trigger, blocker)];

  let content: Firing["content"] = { briefing: [] };
  if (trigger.rules.maxSleepMs !== null) {
    const check = (await configured(deps, name))?.check;
    if (!check) return [];
    const context = { ...(await continuityOf(deps, name, trigger.rules.subjectRef)), at: new Date(instant) };
    try {
      const found = await withDeadline(deps.clock, CHECK_MS, abort, (signal) => check({ ...context, signal }));
      if (!found) return [...misses, skippedAsIdle(trigger, instant)];
      const { data, state } = found === true ? { data: undefined, state: undefined } : found;
      content = {
        briefing: briefingOfCheck(data, state !== undefined),
        ...(state !== undefined && { state: triggerStateOf(state) }),
      };
    } catch (error) {
      return abort.aborted
        ? []
        : [...misses, ...skipOrPause(trigger, skipped("error", instant, `The check failed: ${messageOf(error)}`))];
    }
  }
  const reason = now - instant > trigger.rules.graceMs ? "catchUp" : "schedule";
  return [
    ...misses,
    await fired(deps, trigger, { reason, instant, task: runId(deps.log.tenantRef, name, instant) }, content),
  ];
}
