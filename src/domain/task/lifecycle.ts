import { PerdureError } from "../core/errors.ts";
import { abridge } from "../core/text.ts";
import type { Ending, NewTaskEvent, PauseCause, TaskEvent } from "./events.ts";
import type { Command, Task } from "./task.ts";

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

export function errorIn(content: { message: string } | null): string | null {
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

    case "ToolCallPostponed":
      return isActive(life) ? { ...life, error: errorIn(event.content) } : life;

    case "ToolCallStarted":
      return isActive(life) && life.error !== null ? { ...life, error: null } : life;

    case "ToolCallRejected":
    case "ToolCallFailed":
    case "ToolCallDoubted":
      return {
        ...life,
        failedTool: event.data.tool,
        callError: `${event.data.tool ?? "call"}: ${errorIn(event.content) ?? "failed"}`,
      };
    case "ToolCallReplayed": {
      if (event.data.succeeded) return life;
      const failure = event.content && "message" in event.content ? event.content : null;
      return { ...life, callError: `${event.data.tool ?? "call"}: ${errorIn(failure) ?? "failed"}` };
    }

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

/** Also cuts a delay short, such as that before the next attempt at a model. */
export const resumeTask = (): Command => (task) => {
  requireOpen(task, "resume");
  return task.life.paused || task.features.some((feature) => feature.isDelayed?.(task))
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

export const completeTask = (): Command => () => [{ type: "TaskCompleted", data: {}, content: null }];

export const cancelForErasure = (): Command => (task) =>
  task.life.ending ? [] : [{ type: "TaskCancelled", data: {}, content: null }];

export const markErased = (): Command => (task, moment) =>
  task.life.erased ? [] : [...cancelForErasure()(task, moment), { type: "TaskErased", data: {}, content: null }];
