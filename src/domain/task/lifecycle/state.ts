import { capText } from "../../spend/caps.ts";
import { abridge } from "../../text.ts";
import type { TaskEvent } from "../events.ts";
import type { Ending } from "./events.ts";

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
