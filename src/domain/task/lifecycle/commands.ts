import type { AgentDefinition } from "../../agent/definition.ts";
import { PerdureError } from "../../errors.ts";
import type { Json } from "../../json.ts";
import type { Owned } from "../../log/owner.ts";
import type { Lineage } from "../delegation/events.ts";
import type { EventOf, TaskDraft } from "../events.ts";
import type { Variation } from "../fork/variation.ts";
import type { Briefing, Origin } from "../origin/events.ts";
import { failure } from "../stages/commands.ts";
import type { Command, Moment, Task } from "../task.ts";
import type { PauseCause, Priority } from "./events.ts";

export interface Start extends Owned {
  id: string;
  agentVersion: string;
  goal: string;
  context: Json;
  conversation: boolean;
  priority: Priority;
  idempotencyKey: string | null;
  lineage?: Lineage;
  origin?: Origin;
  briefing?: Briefing;
  triggerState?: Json;
  mode?: EventOf<"TaskStarted">["data"]["mode"];
  variation?: Variation;
}

export function startTask(agent: AgentDefinition, start: Start, { now, actor }: Moment): EventOf<"TaskStarted"> {
  const {
    id,
    goal,
    context,
    idempotencyKey,
    lineage = null,
    origin = null,
    briefing = [],
    triggerState = null,
    mode = "live",
    variation: { instructions, toolTexts = [], ...variation } = {},
    ...settings
  } = start;
  if (goal.trim() === "") throw new PerdureError("BAD_USER_INPUT", "The goal is empty. Say what the task should do.");
  const { budget, maxRepeats, idleMs, maxDepth, undoOnFailure } = agent;
  const rules = {
    stage: agent.stages[0]?.name ?? null,
    answers: agent.verification?.attempts ?? null,
    workspace: agent.workspace !== null,
    memory:
      agent.memory && mode !== "live" ? { ...agent.memory, leaves: "nothing" as const, extracts: false } : agent.memory,
  };
  return {
    type: "TaskStarted",
    data: {
      task: id,
      agent: agent.name,
      ...settings,
      budget,
      maxRepeats,
      idleMs,
      lineage,
      origin,
      mode,
      variation,
      maxDepth,
      ...rules,
      undoOnFailure: undoOnFailure && mode === "live",
    },
    content: {
      goal,
      context,
      idempotencyKey,
      ...(instructions !== undefined && { instructions }),
      ...(toolTexts.length > 0 && { toolTexts }),
      ...(briefing.length > 0 && { briefing }),
      ...(triggerState !== null && { triggerState }),
    },
    revision: 0,
    at: now,
    actor,
  };
}

export function requireOpen(task: Task, wish: string): void {
  if (task.life.ending) throw new PerdureError("CONFLICT", `Cannot ${wish}: task ${task.id} is ${task.life.ending}.`);
}

export function pausedBecause(cause: PauseCause, message: string): TaskDraft {
  return { type: "TaskPaused", data: { cause }, content: { message } };
}

export const pauseTask = (): Command => (task) => {
  requireOpen(task, "pause");
  return task.life.paused ? [] : [{ type: "TaskPaused", data: { cause: "request" }, content: null }];
};

/** Also cuts short the wait before the next attempt at a model. */
export const resumeTask = (): Command => (task) => {
  requireOpen(task, "resume");
  return task.life.paused || task.model.retryAt !== null || task.budget.cap
    ? [{ type: "TaskResumed", data: {}, content: null }]
    : [];
};

export const cancelTask =
  (reason: string | null): Command =>
  (task) => {
    if (task.life.ending === "CANCELLED") return [];
    requireOpen(task, "cancel");
    return [{ type: "TaskCancelled", data: {}, content: reason ? { message: reason } : null }];
  };

const CUT_SHORT = {
  refusal: "The model refused to answer.",
  length: "The model's reply was cut off at its output limit. Raise that limit in the model's params.",
};

/** Ends a task whose model has given its last reply. */
export const finishTask = (): Command => (task) => {
  const cause = task.model.step?.finish ?? "stop";
  if (cause === "stop") return [{ type: "TaskCompleted", data: {}, content: null }];
  return failure(task, cause, CUT_SHORT[cause]);
};

export const cancelForErasure = (): Command => (task) =>
  task.life.ending ? [] : [{ type: "TaskCancelled", data: {}, content: null }];

export const markErased = (): Command => (task, moment) =>
  task.life.erased ? [] : [...cancelForErasure()(task, moment), { type: "TaskErased", data: {}, content: null }];
