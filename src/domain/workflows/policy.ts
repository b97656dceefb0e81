import { capText } from "../agent/spend-cap.ts";
import { spentMeasures, usedAmounts } from "../task/budget.ts";
import { MEASURES, type Measure } from "../task/budget-limits.ts";
import { type Call, isOpen, sentAttempts } from "../task/calls.ts";
import { isDryRun } from "../task/fork.ts";
import { AT_ONCE, isHeld, type ScheduledAction } from "../task/policy.ts";
import type { WaitRules } from "../task/status.ts";
import type { Task } from "../task/task.ts";
import { answerTo, isExecuting, waitOf } from "../task/waits.ts";

declare module "../task/policy.ts" {
  interface Actions {
    runWorkflow: object;
  }
}

/** Adds running the code to what the task's calls have scheduled. Until a replay has matched, only the code runs. */
export function workflowSchedule(task: Task, ofCalls: ScheduledAction[]): ScheduledAction[] {
  if (!task.workflow) return ofCalls;
  const { needsReplay, suspended } = task.workflow;
  // A dry run's calls end one at a time, in their parent's order, so the code's handler takes them up itself.
  const isOrdered = (action: ScheduledAction) => isDryRun(task) && action.kind === "runCall" && !action.isRetry;
  const held = needsReplay ? ofCalls : ofCalls.filter(isOrdered);
  const at = Math.min(suspended ? (suspended.until ?? Infinity) : AT_ONCE, ...held.map((action) => action.at));
  const free = needsReplay
    ? []
    : inOrderOfOccurrence(
        task,
        ofCalls.filter((action) => !isOrdered(action)),
      );
  return at === Infinity ? free : [...free, { kind: "runWorkflow", at }];
}

/**
 * Waits that came due while no worker had the task end in the order in which they came due, which decides a race. Of
 * several waits for one signal or answer the newest gets it, since the others may have lost a race long ago.
 */
function inOrderOfOccurrence(task: Task, actions: ScheduledAction[]): ScheduledAction[] {
  if (task.waits.open.length < 2) return actions;
  const ranked = actions.map((action) => {
    const wait = action.kind === "endWait" ? waitOf(task.waits, action.call.id) : undefined;
    const newness = action.kind === "endWait" && wait?.reason !== "TIMER" ? action.call.step : 0;
    return { action, source: (wait && answerTo(task, wait)) ?? 0, newness };
  });
  return ranked
    .sort((a, b) => a.action.at - b.action.at || a.source - b.source || b.newness - a.newness)
    .map(({ action }) => action);
}

export const WORKFLOW_WAITS: WaitRules = {
  TIMER: ({ workflow }) =>
    Boolean(workflow?.suspended?.until && !workflow.suspended.spent.includes("cap")) && "a retry",
  BUDGET({ workflow, billing: { cap } }) {
    const spent = workflow?.suspended?.spent ?? [];
    return (
      spent.length > 0 && `budget: ${spent.map((each) => (each === "cap" && cap ? capText(cap) : each)).join(", ")}`
    );
  },
};

/** The limits that each kind of work would spend. */
const SPENDS = { call: ["seconds"], step: ["steps", "seconds"], model: MEASURES } as const;

/** The spent limits that hold back such work. Each of the steps and requests `underWay` will count as a step. */
export function limitsHolding({ budget }: Task, work: keyof typeof SPENDS, underWay = 0): Measure[] {
  const usage = { ...budget.usage, steps: budget.usage.steps + underWay };
  const spends: readonly Measure[] = SPENDS[work];
  return spentMeasures({ ...budget, usage }).filter((measure) => spends.includes(measure));
}

/** The calls that the end of the code need not wait for: those that wait for something themselves, and reads. */
export function withdrawableCalls(task: Task): Call[] {
  return task.calls.filter((call) => {
    if (!isOpen(call) || call.status === "IN_DOUBT") return false;
    if (call.status === "AWAITING_APPROVAL") return sentAttempts(call) === 0;
    if (isHeld(task, call) && sentAttempts(call) === 0) return true;
    if (call.status === "PENDING") return isDryRun(task) || (call.effect === "read" && call.attempt > 0);
    return call.effect === "read" || !isExecuting(task, call);
  });
}

/**
 * Whether the requests that are under way may use up a limit in tokens or dollars. Each is expected to cost what the
 * earlier `replies` did on average, so the first goes alone.
 */
export function maySpendTheRest({ budget, billing: { unbilled } }: Task, replies: number): boolean {
  const used = usedAmounts(budget);
  const isAtRisk = (measure: Measure) =>
    budget.limits[measure] !== null &&
    (replies === 0 || used[measure] * (1 + unbilled.length / replies) >= budget.limits[measure]);
  return unbilled.length > 0 && (isAtRisk("usd") || isAtRisk("tokens"));
}
