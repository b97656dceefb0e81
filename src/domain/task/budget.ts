import { workerActor } from "../core/actor.ts";
import { badInput, PerdureError } from "../core/errors.ts";
import { sameJson } from "../core/json.ts";
import type { Instant } from "../core/time.ts";
import { type BudgetLimits, MEASURES, type Measure, type Spending } from "./budget-limits.ts";
import { requestsCalls } from "./calls.ts";
import type { EventOf, TaskEvent } from "./events.ts";
import { requireOpen } from "./lifecycle.ts";
import type { Command } from "./task.ts";
import { isNamedBy } from "./tool-rules.ts";

/** A task's usage includes the spending of its children that have ended, but not their calls. */
export interface Usage extends Spending {
  toolCalls: number;
}

export interface Budget {
  limits: BudgetLimits;
  /** While it is set, each message moves the limit of steps to this many ahead. */
  stepsPerTurn: number | null;
  caps: ReadonlyMap<string, number>;
  usage: Usage;
  /** How many calls have started, by tool. */
  started: ReadonlyMap<string, number>;
  /** The time of the worker's last event. Time past it is not charged, so an outage costs the task nothing. */
  countedTo: Instant;

  /** Whether a person has set the limits. A child is then no longer held to its ancestors' budgets. */
  isOwn: boolean;
}

export function initialBudget({ data, at }: EventOf<"TaskStarted">): Budget {
  return {
    limits: data.budget.limits,
    stepsPerTurn: null,
    caps: capsByTool(data.budget.caps),
    usage: { steps: 0, toolCalls: 0, inputTokens: 0, outputTokens: 0, costUsd: null, estimated: false, activeMs: 0 },
    started: new Map(),
    countedTo: at,

    isOwn: false,
  };
}

export function capsByTool(caps: readonly { tool: string; calls: number }[]): Budget["caps"] {
  return new Map(caps.map(({ tool, calls }) => [tool, calls]));
}

export function evolveBudget(before: Budget, event: TaskEvent, owner: string | null): Budget {
  const budget = chargeTime(before, event, owner);
  if (requestsCalls(event)) return withCalls(budget, event.data.tools.length);
  switch (event.type) {
    case "BudgetRaised": {
      // Whoever lowers the limit means it to stop the task.
      const isLowered = (event.data.steps ?? Infinity) < (budget.limits.steps ?? Infinity);
      return { ...budget, limits: event.data, isOwn: true, stepsPerTurn: isLowered ? null : budget.stepsPerTurn };
    }

    case "MessageReceived": {
      const { limits, usage, stepsPerTurn } = budget;
      if (stepsPerTurn === null) return budget;
      return { ...budget, limits: { ...limits, steps: Math.max(limits.steps ?? 0, usage.steps + stepsPerTurn) } };
    }
    case "ToolCallReplayed":
      return withStartedCall(budget, event.data.tool);
    case "UndoRequested":
      return withCalls(budget, 1);
    case "ToolCallStarted": {
      const { call, tool, attempt } = event.data;
      return attempt > 1 || call.includes("undo") ? budget : withStartedCall(budget, tool);
    }
    default:
      return budget;
  }
}

function chargeTime(budget: Budget, event: TaskEvent, owner: string | null): Budget {
  if (event.type === "TaskClaimed") return { ...budget, countedTo: event.at };
  if (owner === null || event.at <= budget.countedTo || event.actor.id !== workerActor(owner).id) return budget;
  const activeMs = budget.usage.activeMs + event.at - budget.countedTo;
  const { limits, stepsPerTurn, caps, started, isOwn } = budget;
  return { limits, stepsPerTurn, caps, usage: { ...budget.usage, activeMs }, started, countedTo: event.at, isOwn };
}

function withStartedCall(budget: Budget, tool: string | null): Budget {
  if (tool === null) return budget;
  return { ...budget, started: new Map(budget.started).set(tool, (budget.started.get(tool) ?? 0) + 1) };
}

function withCalls(budget: Budget, count: number): Budget {
  return { ...budget, usage: { ...budget.usage, toolCalls: budget.usage.toolCalls + count } };
}

export function withSpending(budget: Budget, more: Omit<Spending, "steps" | "activeMs"> & Partial<Spending>): Budget {
  const { usage } = budget;
  return {
    ...budget,
    usage: {
      steps: usage.steps + (more.steps ?? 0),
      toolCalls: usage.toolCalls,
      inputTokens: usage.inputTokens + more.inputTokens,
      outputTokens: usage.outputTokens + more.outputTokens,
      cachedTokens: (usage.cachedTokens ?? 0) + (more.cachedTokens ?? 0),
      cacheWriteTokens: (usage.cacheWriteTokens ?? 0) + (more.cacheWriteTokens ?? 0),
      reasoningTokens: (usage.reasoningTokens ?? 0) + (more.reasoningTokens ?? 0),
      costUsd: more.costUsd === null ? usage.costUsd : (usage.costUsd ?? 0) + more.costUsd,
      estimated: usage.estimated || more.estimated,
      activeMs: usage.activeMs + (more.activeMs ?? 0),
    },
  };
}

export function usedAmounts({ usage }: Budget): Record<Measure, number> {
  return {
    steps: usage.steps,
    tokens: usage.inputTokens + usage.outputTokens,
    usd: usage.costUsd ?? 0,
    seconds: usage.activeMs / 1000,
  };
}

export function spentMeasures(budget: Budget): Measure[] {
  const amounts = usedAmounts(budget);
  return MEASURES.filter((measure) => amounts[measure] >= (budget.limits[measure] ?? Infinity));
}

/** Of several caps that name a tool, the last one holds. */
export function capOn({ caps }: Budget, tool: string): number | undefined {
  if (caps.size === 0) return undefined;
  return [...caps].findLast(([name]) => isNamedBy([name], tool))?.[1];
}

export function callsLeft(budget: Budget, tool: string): number {
  return (capOn(budget, tool) ?? Infinity) - (budget.started.get(tool) ?? 0);
}

/**
 * Sets new absolute limits. A measure that is not named keeps its limit. `isPriced` says whether the task's work
 * has a cost in dollars. `expected` are the limits that the caller saw, so that a colleague's is not lowered unawares.
 */
export const raiseBudget =
  (wanted: Partial<BudgetLimits>, isPriced: boolean, expected: Partial<BudgetLimits> = {}): Command =>
  (task) => {
    requireOpen(task, "change the budget");
    const named = MEASURES.filter((measure) => typeof wanted[measure] === "number");
    if (named.length === 0) throw badInput(`Name a new limit: ${MEASURES.join(", ")}.`);
    if (named.includes("usd") && task.budget.usage.costUsd === null && !isPriced)
      throw badInput("The task's model has no price, so a usd limit could never be reached.");
    const limits = { ...task.budget.limits };
    for (const measure of named) {
      const limit = wanted[measure] ?? 0;
      if (!(limit > 0)) throw badInput(`The ${measure} limit must be above zero.`);
      const present = limits[measure];
      if (expected[measure] !== undefined && present !== expected[measure] && present !== limit)
        throw new PerdureError(
          "CONFLICT",
          `The limit of ${measure} has been changed to ${present ?? "none"} in the meantime.`,
        );
      limits[measure] = limit;
    }
    return sameJson(limits, task.budget.limits) ? [] : [{ type: "BudgetRaised", data: limits, content: null }];
  };
