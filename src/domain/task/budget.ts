import { evolveUnbooked, type Unbooked } from "../agent/billing.ts";
import type { AgentDefinition } from "../agent/definition.ts";
import type { ReplyUsage } from "../agent/usage.ts";
import { workerActor } from "../core/actor.ts";
import { PerdureError } from "../core/errors.ts";
import { sameJson } from "../core/json.ts";
import type { Instant } from "../core/time.ts";
import type { SpendCap } from "../spend/caps.ts";
import type { EventOf, TaskEvent } from "./all-events.ts";
import { type BudgetLimits, MEASURES, type Measure, type Spending } from "./budget-limits.ts";
import { isActive, requireOpen } from "./lifecycle.ts";
import type { Command } from "./task.ts";

/** It includes the spending of children that have ended, but not their calls. */
export interface Usage extends Spending {
  toolCalls: number;
}

export interface Budget {
  limits: BudgetLimits;
  /** While it is set, each message moves the limit of steps to this many ahead. */
  stepsPerTurn: number | null;
  caps: ReadonlyMap<string, number>;
  usage: Usage;
  /** Calls that have started, by tool. */
  started: ReadonlyMap<string, number>;
  /** The owner's last sign of life. Time past it is not charged, so an outage costs the task nothing. */
  countedTo: Instant;
  /** The spend cap that holds back the next model request. */
  cap: EventOf<"SpendCapReached">["data"] | null;
  unbooked: Unbooked | null;
  /** Whether a person has set the limits. A child is then no longer held to its ancestors' budgets. */
  isOwn: boolean;
  /** The model that gave the latest reply, if the cost of that is known. */
  costedModel: string | null;
}

export function initialBudget({ data, at }: EventOf<"TaskStarted">): Budget {
  return {
    limits: data.budget.limits,
    stepsPerTurn: data.conversation ? (data.budget.stepsPerTurn ?? null) : null,
    caps: new Map(data.budget.caps.map(({ tool, calls }) => [tool, calls])),
    usage: { steps: 0, toolCalls: 0, inputTokens: 0, outputTokens: 0, costUsd: null, estimated: false, activeMs: 0 },
    started: new Map(),
    countedTo: at,
    cap: null,
    unbooked: null,
    isOwn: false,
    costedModel: null,
  };
}

export function evolveBudget(before: Budget, event: TaskEvent, owner: string | null): Budget {
  const unbooked = evolveUnbooked(before.unbooked, event);
  const budget = chargeTime(unbooked === before.unbooked ? before : { ...before, unbooked }, event, owner);
  switch (event.type) {
    case "AgentVersionResolved":
      return { ...budget, caps: new Map(event.data.caps.map(({ tool, calls }) => [tool, calls])) };
    case "BudgetRaised": {
      // Whoever lowers the limit means it to stop the task.
      const isLowered = (event.data.steps ?? Infinity) < (budget.limits.steps ?? Infinity);
      return { ...budget, limits: event.data, isOwn: true, stepsPerTurn: isLowered ? null : budget.stepsPerTurn };
    }
    case "ShareWithdrawn":
      return { ...budget, limits: { ...budget.limits, [event.data.measure]: used(budget)[event.data.measure] } };
    case "MessageReceived": {
      const { limits, usage, stepsPerTurn } = budget;
      if (stepsPerTurn === null) return budget;
      return { ...budget, limits: { ...limits, steps: Math.max(limits.steps ?? 0, usage.steps + stepsPerTurn) } };
    }
    case "SpendCapReached":
      return { ...budget, cap: event.data };
    case "ModelRequested":
    case "SummaryRequested":
    case "TaskResumed":
      return budget.cap ? { ...budget, cap: null } : budget;
    case "ModelReplied": {
      const { model, usage, tools } = event.data;
      const costedModel = usage.costUsd === null ? null : model;
      return charged({ ...budget, costedModel }, { ...usage, steps: 1, toolCalls: tools.length });
    }
    case "ModelFailed":
      return event.data.usage ? charged(budget, event.data.usage) : budget;
    case "ModelAbandoned":
    case "SummaryWritten":
    case "ChildEnded":
      return charged(budget, event.data.usage);
    case "ToolCallReplayed": {
      const { tool } = event.data;
      return tool === null
        ? budget
        : { ...budget, started: new Map(budget.started).set(tool, (budget.started.get(tool) ?? 0) + 1) };
    }
    case "UndoRequested":
      return { ...budget, usage: { ...budget.usage, toolCalls: budget.usage.toolCalls + 1 } };
    case "ToolCallStarted": {
      const { call, tool, attempt } = event.data;
      if (tool === null || attempt > 1 || call.includes("undo")) return budget;
      return { ...budget, started: new Map(budget.started).set(tool, (budget.started.get(tool) ?? 0) + 1) };
    }
    default:
      return budget;
  }
}

function chargeTime(budget: Budget, event: TaskEvent, owner: string | null): Budget {
  if (event.type === "TaskClaimed") return { ...budget, countedTo: event.at };
  if (owner === null || event.at <= budget.countedTo || event.actor.id !== workerActor(owner).id) return budget;
  const activeMs = budget.usage.activeMs + event.at - budget.countedTo;
  return { ...budget, countedTo: event.at, usage: { ...budget.usage, activeMs } };
}

function charged(budget: Budget, more: Omit<Spending, "steps" | "activeMs"> & Partial<Usage>): Budget {
  const { usage } = budget;
  return {
    ...budget,
    usage: {
      steps: usage.steps + (more.steps ?? 0),
      toolCalls: usage.toolCalls + (more.toolCalls ?? 0),
      inputTokens: usage.inputTokens + more.inputTokens,
      outputTokens: usage.outputTokens + more.outputTokens,
      costUsd: more.costUsd === null ? usage.costUsd : (usage.costUsd ?? 0) + more.costUsd,
      estimated: usage.estimated || more.estimated,
      activeMs: usage.activeMs + (more.activeMs ?? 0),
    },
  };
}

export function used({ usage }: Budget): Record<Measure, number> {
  return {
    steps: usage.steps,
    tokens: usage.inputTokens + usage.outputTokens,
    usd: usage.costUsd ?? 0,
    seconds: usage.activeMs / 1000,
  };
}

export function spentMeasures(budget: Budget): Measure[] {
  const amounts = used(budget);
  return MEASURES.filter((measure) => amounts[measure] >= (budget.limits[measure] ?? Infinity));
}

export function callsLeft(budget: Budget, tool: string): number {
  return (budget.caps.get(tool) ?? Infinity) - (budget.started.get(tool) ?? 0);
}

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
