import type { AgentDefinition } from "../../agent/definition.ts";
import { PerdureError } from "../../errors.ts";
import { sameJson } from "../../json.ts";
import type { SpendCap } from "../../spend/caps.ts";
import type { Instant } from "../../time.ts";
import { requireOpen } from "../lifecycle/commands.ts";
import { isActive } from "../lifecycle/state.ts";
import type { ReplyUsage } from "../model/events.ts";
import type { Command } from "../task.ts";
import { type BudgetLimits, MEASURES, type Measure } from "./events.ts";

/** Sets new absolute limits. A measure that is not named keeps its limit. */
export const raiseBudget =
  (agent: AgentDefinition, wanted: Partial<BudgetLimits>): Command =>
  (task) => {
    requireOpen(task, "change the budget");
    const named = MEASURES.filter((measure) => typeof wanted[measure] === "number");
    if (named.length === 0) throw new PerdureError("BAD_USER_INPUT", `Name a new limit: ${MEASURES.join(", ")}.`);
    if (named.includes("usd") && task.budget.usage.costUsd === null && agent.models.some(({ price }) => !price)) {
      throw new PerdureError("BAD_USER_INPUT", "The task's model has no price, so a usd limit could never be reached.");
    }
    const limits = { ...task.budget.limits };
    for (const measure of named) {
      const limit = wanted[measure] ?? 0;
      if (!(limit > 0)) throw new PerdureError("BAD_USER_INPUT", `The ${measure} limit must be above zero.`);
      limits[measure] = limit;
    }
    return sameJson(limits, task.budget.limits) ? [] : [{ type: "BudgetRaised", data: limits, content: null }];
  };

export const holdForCap =
  ({ agent, period, measure, limit, until }: SpendCap & { until: Instant }): Command =>
  () => [{ type: "SpendCapReached", data: { agent, period, measure, limit, until }, content: null }];

export const withdrawShare =
  (ancestor: string, measure: Measure): Command =>
  () => [{ type: "ShareWithdrawn", data: { ancestor, measure }, content: null }];

/** A request is booked once, by whoever comes first. */
export const recordAbandoned =
  (request: number, usage: ReplyUsage): Command =>
  ({ budget: { unbooked } }) =>
    unbooked?.request === request
      ? [{ type: "ModelAbandoned", data: { request, model: unbooked.model, usage }, content: null }]
      : [];

export const liftCap = (): Command => (task) =>
  task.budget.cap && isActive(task.life) ? [{ type: "TaskResumed", data: {}, content: null }] : [];
