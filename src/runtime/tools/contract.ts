import type { Json, JsonObject } from "../../domain/core/json.ts";
import type { NewTaskEvent } from "../../domain/task/events.ts";

/** Trusted values of the task. The model neither sees nor sets them. */
export interface TaskContext {
  taskId: string;
  /** The end user that the task is about. */
  subject: string | null;
  /** The tenant that the task belongs to, if any. The same subject in two tenants is two people. */
  tenant?: string;
  /** What the caller of `startTask` passed as `context`. */
  context: Json;
}

export interface ToolContext extends TaskContext {
  /** The same for every attempt at one call, and for no other call. */
  idempotencyKey: string;
  /** Aborts on a timeout, a cancel, or a shutdown that can wait no longer. */
  signal: AbortSignal;
}

export interface CompensationContext extends ToolContext {
  /** What the call that is to be undone returned, and the key that it ran under. */
  result: Json;
  originalKey: string;
}

export interface VerifyContext extends Omit<ToolContext, "idempotencyKey" | "credential"> {
  /** The agent's state fields, at the deployed version. */
  state: JsonObject;
}

/** Only `true` passes. A string, or what is thrown, tells the model what is wrong. */
export type VerifyCheck<Answer = Json> = (
  answer: Answer,
  context: VerifyContext,
) => boolean | string | Promise<boolean | string>;

/** Whether a call in doubt took effect. Undefined leaves the question to a person. */
export type Reconciliation = { happened: true; result?: unknown } | { happened: false } | undefined;

/** A failure that is known to have changed nothing. Its message goes back to the model, and the call is not retried. */
export class ToolError extends Error {
  override readonly name = "ToolError";
}

/** A refusal that says "not now". It changed nothing itself, but says nothing of an earlier attempt under the same key. */
export class BusyError extends ToolError {}

/** The call never reached whoever carries it out. It is tried again if it may be, and is never in doubt. */
export class NotSentError extends Error {
  override readonly name = "NotSentError";
}

/** The call was not sent, because its server cannot be reached. It waits for the server, and spends no retries. */
export class ServerAwayError extends NotSentError {}

/** The call has changed nothing, and waits for what `event` says. */
export class HeldError extends Error {
  constructor(
    message: string,
    readonly event: NewTaskEvent,
  ) {
    super(message);
  }
}

/** The check is by name, since a config may have loaded its own copy of this module. */
export function isToolError(error: unknown): error is ToolError {
  return error instanceof Error && error.name === "ToolError";
}
