import { notFound, PerdureError } from "../core/errors.ts";
import type { Call, CallSummary } from "./calls.ts";
import type { Task } from "./task.ts";

/** A call's id that is unique across tasks. It is also the call's idempotency key, the same for every attempt. */
export function publicCallId(taskId: string, call: Pick<CallSummary, "id">): string {
  return `${taskId}.${call.id}`;
}

export function splitCallId(id: string): { taskId: string; call: string } {
  const [, taskId, call] = /^([^.]+)\.(\d+\.\d+(?:\.undo\d+)?)$/.exec(id) ?? [];
  if (!taskId || !call) throw noSuchCall(id);
  return { taskId, call };
}

export const noSuchCall = (id: string): PerdureError => notFound("tool call", id);

export function findCall(task: Task, id: string): Call | undefined {
  return task.calls.find((call) => call.id === id);
}

/** Throws a conflict for a call that is not in the task's state, since only finished calls drop out of it. */
export function requireCall(task: Task, id: string): Call {
  const call = findCall(task, id);
  if (call) return call;
  throw new PerdureError("CONFLICT", `Tool call ${publicCallId(task.id, { id })} has already finished.`);
}

/** The fields that begin the data of every event about a call. */
export function callRef(call: CallSummary): { call: string; tool: string | null } {
  return { call: call.id, tool: call.tool };
}

/** The id that providers see. It has nine letters and digits, the narrowest form that any of them insists on. */
export function wireId(call: Pick<CallSummary, "step" | "index">): string {
  return `c${call.step.toString(36).padStart(6, "0")}${call.index.toString(36).padStart(2, "0")}`;
}

/** Parses a call's id as a model wrote it, in either form that the model has seen. */
export function parseCallId(name: string): string | undefined {
  const [, step, index] = /^c([\da-z]{6})([\da-z]{2})$/.exec(name) ?? [];
  if (step && index) return `${Number.parseInt(step, 36)}.${Number.parseInt(index, 36)}`;
  return /^\d+\.\d+$/.test(name) ? name : undefined;
}
