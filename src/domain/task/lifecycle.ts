import { PerdureError } from "../core/errors.ts";
import { truncate } from "../core/text.ts";
import type { Ending, NewTaskEvent, PauseCause, TaskEvent } from "./events.ts";
import type { Command, Task } from "./task.ts";

export interface Lifecycle {
  ending: Ending | null;
  paused: boolean;
  erased: boolean;
  /** Why the task ended, paused itself or cannot reach its model or a tool's server. */
  error: string | null;
  /** The latest error of a tool call or an answer, which the task may well have recovered from. */
  callError: string | null;
  /** Why the task failed or paused itself, and the last tool whose call went wrong. */
  cause: string | null;
  failedTool: string | null;
}

export const INITIAL_LIFECYCLE: Lifecycle = {
  ending: null,
  paused: false,
  erased: false,
  error: null,
  callError: null,
  cause: null,
  failedTool: null,
};

export const endsTask = ({ type }: { type: string }): boolean =>
  type === "TaskCompleted" || type === "TaskFailed" || type === "TaskCancelled";

export function evolveLifecycle(lifecycle: Lifecycle, event: TaskEvent): Lifecycle {
  switch (event.type) {
    case "TaskPaused":
      return {
        ...lifecycle,
        paused: true,
        cause: event.data.cause === "request" ? lifecycle.cause : event.data.cause,
        error: errorIn(event.content) ?? lifecycle.error,
      };
    case "TaskResumed":
      return { ...lifecycle, paused: false, error: null, cause: null };
    case "TaskErased":
      return { ...lifecycle, erased: true };
    case "TaskCompleted":
      return { ...lifecycle, ending: "COMPLETED", cause: null, error: null };
    case "TaskFailed":
      return { ...lifecycle, ending: "FAILED", cause: event.data.cause, error: errorIn(event.content) };
    case "TaskCancelled":
      return { ...lifecycle, ending: "CANCELLED", error: errorIn(event.content) };

    case "ToolCallPostponed":
      return isActive(lifecycle) && !event.data.taskLost ? { ...lifecycle, error: errorIn(event.content) } : lifecycle;

    case "ToolCallStarted":
      return isActive(lifecycle) && lifecycle.error !== null ? { ...lifecycle, error: null } : lifecycle;

    case "ToolCallRejected":
    case "ToolCallFailed":
    case "ToolCallDoubted":
      return {
        ...lifecycle,
        failedTool: event.data.tool,
        callError: `${event.data.tool ?? "call"}: ${errorIn(event.content) ?? "failed"}`,
      };
    case "ToolCallReplayed": {
      if (event.data.succeeded) return lifecycle;
      const failure = event.content && "message" in event.content ? event.content : null;
      return { ...lifecycle, callError: `${event.data.tool ?? "call"}: ${errorIn(failure) ?? "failed"}` };
    }

    case "LateOutcomeArrived":
      if (!event.data.contradicts) return lifecycle;
      return {
        ...lifecycle,
        callError: `${event.data.tool}: call ${event.data.call} ended otherwise than it was resolved`,
      };
    default:
      return lifecycle;
  }
}

const ERROR_MAX_BYTES = 2000;

export function errorIn(content: { message: string } | null): string | null {
  return content && truncate(content.message, ERROR_MAX_BYTES);
}

export function isActive(lifecycle: Lifecycle): boolean {
  return lifecycle.ending === null && !lifecycle.paused;
}

export function requireOpen(task: Task, operation: string): void {
  if (task.lifecycle.ending)
    throw new PerdureError("CONFLICT", `Cannot ${operation}: task ${task.id} is ${task.lifecycle.ending}.`);
}

export const pauseTask = (): Command => (task) => {
  requireOpen(task, "pause");
  return task.lifecycle.paused ? [] : [{ type: "TaskPaused", data: { cause: "request" }, content: null }];
};

export function pausedBecause(cause: PauseCause, message: string): NewTaskEvent {
  return { type: "TaskPaused", data: { cause }, content: { message } };
}

export const pauseIfActive =
  (cause: PauseCause, message: string): Command =>
  ({ lifecycle }) =>
    isActive(lifecycle) ? [pausedBecause(cause, message)] : [];

/** Resuming also cuts a delay short, such as the backoff before the next model request. */
export const resumeTask = (): Command => (task) => {
  requireOpen(task, "resume");
  return task.lifecycle.paused || task.features.some((feature) => feature.isDelayed?.(task))
    ? [{ type: "TaskResumed", data: {}, content: null }]
    : [];
};

export const completeTask = (): Command => () => [{ type: "TaskCompleted", data: {}, content: null }];

export const cancelTask =
  (reason: string | null): Command =>
  (task) => {
    if (task.lifecycle.ending === "CANCELLED") return [];
    requireOpen(task, "cancel");
    return [{ type: "TaskCancelled", data: {}, content: reason ? { message: reason } : null }];
  };

export const cancelForErasure = (): Command => (task) =>
  task.lifecycle.ending ? [] : [{ type: "TaskCancelled", data: {}, content: null }];

export const markErased = (): Command => (task, moment) =>
  task.lifecycle.erased ? [] : [...cancelForErasure()(task, moment), { type: "TaskErased", data: {}, content: null }];
