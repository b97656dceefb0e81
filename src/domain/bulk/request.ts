import { badInput } from "../core/errors.ts";
import type { JsonObject } from "../core/json.ts";
import type { TaskCriteria } from "../summary/task-summary.ts";
import { raiseBudget } from "../task/budget.ts";
import { type BudgetLimits, MEASURES } from "../task/budget-limits.ts";
import { requireOpen } from "../task/lifecycle.ts";
import { OPEN_STATUSES } from "../task/status.ts";
import type { Command } from "../task/task.ts";
import type { BulkKind } from "./bulk-action.ts";

/** What is done to each task. */
export interface BulkCommand {
  kind: BulkKind;
  budget: BudgetLimits | null;
  reason: string | null;
  stage: string | null;
}

export interface BulkRequest extends BulkCommand {
  /** The filter as the caller gave it, and what it means. */
  filter: JsonObject;
  criteria: TaskCriteria;
  /** Whether the filter may have no condition. */
  all: boolean;
}

/** What a filter is taken to say where it is silent, so that it leaves out the tasks that the command is not for. */
function impliedBy({ kind, criteria }: BulkRequest): TaskCriteria {
  if (kind === "RETRY") return { statuses: ["FAILED"], kinds: ["REAL"], retried: false };
  if (kind === "PAUSE") return { statuses: OPEN_STATUSES.filter((status) => status !== "PAUSED") };
  return { statuses: kind === "RESUME" && criteria.waitingFor === undefined ? ["PAUSED"] : OPEN_STATUSES };
}

/** Checks the request, and gives the criteria by which its tasks are selected. */
export function selectionOf(request: BulkRequest): TaskCriteria {
  const { kind, budget, reason, stage, criteria, all } = request;
  const given = Object.entries(criteria).filter(([, value]) => value !== undefined);
  if (given.length === 0 && !all)
    throw badInput('The filter has no condition. Give one, or set "all" to act on every task.');
  if (reason !== null && kind !== "CANCEL") throw badInput('Only CANCEL takes a "reason".');
  if (stage !== null && kind !== "UPGRADE") throw badInput('Only UPGRADE takes a "stage".');
  if (budget !== null && kind !== "RAISE_BUDGET") throw badInput('Only RAISE_BUDGET takes a "budget".');
  const named = MEASURES.filter((measure) => typeof budget?.[measure] === "number");
  if (kind === "RAISE_BUDGET" && named.length === 0) throw badInput(`Name a new limit: ${MEASURES.join(", ")}.`);
  const bad = named.find((measure) => !((budget?.[measure] ?? 0) > 0));
  if (bad) throw badInput(`The ${bad} limit must be above zero.`);
  return { ...impliedBy(request), ...Object.fromEntries(given) };
}

/** Tasks differ in their limits, so one that is higher already, or that a task does not have, stays as it is. */
export const raiseLowerLimits =
  (wanted: BudgetLimits | null, isPriced: boolean): Command =>
  (task, moment) => {
    requireOpen(task, "change the budget");
    const lower = MEASURES.filter((measure) => (task.budget.limits[measure] ?? Infinity) < (wanted?.[measure] ?? 0));
    const raised = Object.fromEntries(lower.map((measure) => [measure, wanted?.[measure]]));
    return lower.length > 0 ? raiseBudget(raised, isPriced)(task, moment) : [];
  };
