import type { Json } from "../../domain/json.ts";

/** Trusted values of the task. The model neither sees nor sets them. */
export interface TaskContext {
  taskId: string;
  /** The end user that the task is about. */
  subject: string | null;
  /** What the caller of `startTask` passed as `context`. */
  context: Json;
}

export interface ToolContext extends TaskContext {
  /** The same for every attempt at one call, and for no other call. */
  idempotencyKey: string;
  /** Aborts on a timeout, a cancel, or a shutdown that can wait no longer. */
  signal: AbortSignal;
}

/** Whether a call in doubt took effect. Undefined leaves the question to a person. */
export type Reconciliation = { happened: true; result?: unknown } | { happened: false } | undefined;

/** A failure that is known to have changed nothing. Its message goes back to the model, and the call is not retried. */
export class ToolError extends Error {
  override readonly name = "ToolError";
}

/** By name, since a config may have loaded its own copy of this module. */
export function isToolError(error: unknown): error is ToolError {
  return error instanceof Error && error.name === "ToolError";
}
