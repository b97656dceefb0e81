import type { AgentDefinition } from "../agent/definition.ts";
import { failure } from "../agent/stages.ts";
import type { Variation } from "../agent/variation.ts";
import { PerdureError } from "../core/errors.ts";
import type { Json } from "../core/json.ts";
import { abridge } from "../core/text.ts";
import type { Lineage } from "../delegation/events.ts";
import type { Owned } from "../log/owner.ts";
import { capText } from "../spend/caps.ts";
import type { Briefing, Origin } from "../triggers/saved-state.ts";
import type { EventOf, NewTaskEvent, TaskEvent } from "./all-events.ts";
import type { Ending, PauseCause, Priority } from "./events.ts";
import type { Command, Moment, Task } from "./task.ts";

export interface Lifecycle {
  ending: Ending | null;
  paused: boolean;
  erased: boolean;
  /** Why the task ended, paused itself or cannot reach its model or a tool's server. */
  error: string | null;
  /** The latest trouble with a tool call or an answer, which the task may well have got past. */
  callError: string | null;
  /** Why it failed or paused itself, and the last tool that went wrong. */
  cause: string | null;
  failedTool: string | null;
}

export const STARTED: Lifecycle = {
  ending: null,
  paused: false,
  erased: false,
  error: null,
  callError: null,
  cause: null,
  failedTool: null,
};

const ERROR_MAX_BYTES = 2000;

function errorIn(content: { message: string } | null): string | null {
  return content && abridge(content.message, ERROR_MAX_BYTES);
}

export function evolveLifecycle(life: Lifecycle, event: TaskEvent): Lifecycle {
  switch (event.type) {
    case "TaskPaused":
      return {
        ...life,
        paused: true,
        cause: event.data.cause === "request" ? life.cause : event.data.cause,
        error: errorIn(event.content) ?? life.error,
      };
    case "TaskResumed":
      return { ...life, paused: false, error: null, cause: null };
    case "TaskErased":
      return { ...life, erased: true };
    case "TaskCompleted":
      return { ...life, ending: "COMPLETED", cause: null, error: null };
    case "TaskFailed":
      return { ...life, ending: "FAILED", cause: event.data.cause, error: errorIn(event.content) };
    case "TaskCancelled":
      return { ...life, ending: "CANCELLED", error: errorIn(event.content) };
    case "ModelFailed":
      return { ...life, error: errorIn(event.content) };
    case "ToolCallPostponed":
      return isActive(life) ? { ...life, error: errorIn(event.content) } : life;
    case "SpendCapReached":
      return { ...life, error: `No model is called, since ${capText(event.data)}.` };
    case "ShareWithdrawn": {
      const { ancestor, measure } = event.data;
      const error = `No model is called, since the ${measure} budget of task ${ancestor} is spent. Raise this task's own to let it go on.`;
      return { ...life, error };
    }
    case "ToolCallStarted":
      return isActive(life) && life.error !== null ? { ...life, error: null } : life;
    case "ModelReplied":
    case "SummaryWritten":
      return life.error === null ? life : { ...life, error: null };
    case "ToolCallRejected":
    case "ToolCallFailed":
    case "ToolCallDoubted":
      return {
        ...life,
        failedTool: event.data.tool,
        callError: `${event.data.tool ?? "call"}: ${errorIn(event.content) ?? "failed"}`,
      };
    case "ToolCallReplayed":
      return event.data.succeeded
        ? life
        : {
            ...life,
            callError: `${event.data.tool ?? "call"}: ${errorIn(Object(event.content).message === undefined ? null : Object(event.content)) ?? "failed"}`,
          };
    case "VerificationFailed":
    case "StageFailed":
      return { ...life, callError: errorIn(event.content) };
    case "LateOutcomeArrived":
      if (!event.data.contradicts) return life;
      return { ...life, callError: `${event.data.tool}: call ${event.data.call} ended otherwise than it was resolved` };
    default:
      return life;
  }
}

export function isActive(life: Lifecycle): boolean {
  return life.ending === null && !life.paused;
}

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

export function pausedBecause(cause: PauseCause, message: string): NewTaskEvent {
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
