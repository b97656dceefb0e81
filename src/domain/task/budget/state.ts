import { workerActor } from "../../actor.ts";
import type { Instant } from "../../time.ts";
import type { EventOf, TaskEvent } from "../events.ts";
import { type BudgetLimits, MEASURES, type Measure } from "./events.ts";

export interface Usage {
  steps: number;
  toolCalls: number;
  inputTokens: number;
  outputTokens: number;
  /** Null until a reply has had a known cost. */
  costUsd: number | null;
  /** Whether any reply's tokens had to be estimated. */
  estimated: boolean;
  /** Time spent held by a worker. */
  activeMs: number;
}

export interface Budget {
  limits: BudgetLimits;
  caps: ReadonlyMap<string, number>;
  usage: Usage;
  /** Calls that have started, by tool. */
  started: ReadonlyMap<string, number>;
  /** The owner's last sign of life. Time past it is not charged, so an outage costs the task nothing. */
  countedTo: Instant;
}

export function initialBudget({ data, at }: EventOf<"TaskStarted">): Budget {
  return {
    limits: data.budget.limits,
    caps: new Map(data.budget.caps.map(({ tool, calls }) => [tool, calls])),
    usage: { steps: 0, toolCalls: 0, inputTokens: 0, outputTokens: 0, costUsd: null, estimated: false, activeMs: 0 },
    started: new Map(),
    countedTo: at,
  };
}

export function evolveBudget(before: Budget, event: TaskEvent, owner: string | null): Budget {
  const budget = chargeTime(before, event, owner);
  switch (event.type) {
    case "BudgetRaised":
      return { ...budget, limits: event.data };
    case "ModelReplied":
      return { ...budget, usage: chargeReply(budget.usage, event) };
    case "ToolCallStarted": {
      const { tool, attempt } = event.data;
      if (tool === null || attempt > 1) return budget;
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

function chargeReply(usage: Usage, { data }: EventOf<"ModelReplied">): Usage {
  return {
    ...usage,
    steps: usage.steps + 1,
    toolCalls: usage.toolCalls + data.tools.length,
    inputTokens: usage.inputTokens + data.usage.inputTokens,
    outputTokens: usage.outputTokens + data.usage.outputTokens,
    costUsd: data.usage.costUsd === null ? usage.costUsd : (usage.costUsd ?? 0) + data.usage.costUsd,
    estimated: usage.estimated || data.usage.estimated,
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
