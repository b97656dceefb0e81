import { badInput } from "../core/errors.ts";
import { indentedList, singleLine } from "../core/text.ts";
import { taskTool } from "../task/builtin.ts";
import type { TaskEvent } from "../task/events.ts";
import type { InlineCall } from "../task/inline-calls.ts";
import { type PlanChange, planChangeSchema } from "./events.ts";

export interface PlanStep {
  id: string;
  title: string;
  status: "pending" | "running" | "done";
  after: readonly string[];
}

export interface Plan {
  phase: string | null;
  steps: readonly PlanStep[];
}

export const NO_PLAN: Plan = { phase: null, steps: [] };

const STEPS_MAX = 100;

export const UPDATE_PLAN = taskTool(
  "Keep the task's plan and phase. Name only what changes. With no arguments, it gives the whole plan.",
  planChangeSchema,
);

export function evolvePlan(plan: Plan, event: TaskEvent): Plan {
  return event.type === "PlanUpdated" && event.content ? applyChange(plan, event.content) : plan;
}

function applyChange(plan: Plan, { phase, steps = [], remove = [] }: PlanChange): Plan {
  const byId = new Map(plan.steps.filter(({ id }) => !remove.includes(id)).map((step) => [step.id, step]));
  for (const step of steps)
    byId.set(step.id, { title: "", status: "pending", after: [], ...byId.get(step.id), ...step });
  return { phase: phase === undefined ? plan.phase : phase || null, steps: [...byId.values()] };
}

/** The ids of the unfinished steps that must be done before this one. */
export function blockersOf({ steps }: Plan, step: PlanStep): string[] {
  return step.after.filter((id) => steps.find((other) => other.id === id)?.status !== "done");
}

export const updatePlan =
  (change: PlanChange): InlineCall =>
  ({ plan: before }) => {
    if (Object.keys(change).length === 0)
      return {
        events: [],
        result: before.steps.map((step) => stepText(before, step)).join("\n") || "There is no plan.",
      };
    const plan = applyChange(before, change);
    validatePlan(plan);
    const done = plan.steps.filter(isDone);
    const finished = done.filter(({ id }) => !before.steps.some((step) => step.id === id && isDone(step)));
    return {
      events: [{ type: "PlanUpdated", data: { done: finished.length }, content: change }],
      result: `${done.length} of ${plan.steps.length} steps are done.`,
    };
  };

const isDone = (step: PlanStep) => step.status === "done";

function validatePlan(plan: Plan): void {
  if (plan.steps.length > STEPS_MAX)
    throw badInput(`A plan has at most ${STEPS_MAX} steps. Remove some that are done.`);
  for (const step of plan.steps) {
    if (step.title === "") throw badInput(`Step ${step.id} is new, and needs a title.`);
    const unknown = step.after.find((id) => !plan.steps.some((other) => other.id === id));
    if (unknown !== undefined)
      throw badInput(`Step ${step.id} comes after ${singleLine(unknown, 40)}, which is not in the plan.`);
    const blockers = blockersOf(plan, step);
    if (step.status !== "pending" && blockers.length > 0) {
      throw badInput(`Step ${step.id} cannot be ${step.status}: it is blocked by ${blockers.join(", ")}.`);
    }
  }
  for (let left = plan.steps; left.length > 0; ) {
    const ids = left.map(({ id }) => id);
    left = left.filter((step) => step.after.some((id) => ids.includes(id)));
    if (left.length === ids.length) throw badInput(`These steps wait for each other: ${ids.join(", ")}.`);
  }
}

function stepText(plan: Plan, step: PlanStep): string {
  const blockers = blockersOf(plan, step);
  return `${step.id} [${blockers.length > 0 ? `blocked by ${blockers.join(", ")}` : step.status}] ${singleLine(step.title, 300)}`;
}

/** Lists the plan for the state bar. If it does not fit, the finished steps are left out first. */
export function planText(plan: Plan, maxBytes: number): string {
  const lines = (steps: readonly PlanStep[]) => steps.map((step) => stepText(plan, step));
  const all = lines(plan.steps);
  if (Buffer.byteLength(all.join("")) <= maxBytes) return indentedList(all, Infinity);
  return `${plan.steps.filter(isDone).length} done${indentedList(lines(plan.steps.filter((step) => !isDone(step))), maxBytes)}`;
}
