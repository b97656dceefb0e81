import { spentMeasures } from "./budget/state.ts";
import { needsReconciling } from "./calls/doubt.ts";
import { isOpen } from "./calls/state.ts";
import { WAIT_REASONS, type WaitReason } from "./claim/events.ts";
import { AT_ONCE, dueAt, hasAnswered } from "./policy.ts";
import type { Task } from "./task.ts";

export const TASK_STATUSES = ["QUEUED", "RUNNING", "WAITING", "PAUSED", "COMPLETED", "FAILED", "CANCELLED"] as const;
export type TaskStatus = (typeof TASK_STATUSES)[number];

export function statusOf(task: Task): TaskStatus {
  if (task.life.ending) return task.life.ending;
  if (task.life.paused) return "PAUSED";
  if (task.claim.worker !== null) return "RUNNING";
  return dueAt(task) === AT_ONCE ? "QUEUED" : "WAITING";
}

const WAITS: Record<WaitReason, (task: Task) => boolean> = {
  APPROVAL: (task) => task.calls.some((call) => call.status === "AWAITING_APPROVAL"),
  INPUT: (task) => task.conversation.open && hasAnswered(task),
  RESOLUTION: (task) => task.calls.some((call) => call.status === "IN_DOUBT" && !needsReconciling(call)),
  BUDGET: (task) => needsModel(task) && spentMeasures(task.budget).length > 0,
  TIMER: (task) => task.model.retryAt !== null || task.calls.some((call) => call.retryAt !== null),
};

/** A running task can wait too, when one of its parallel calls does. */
export function waitingFor(task: Task): WaitReason[] {
  return task.life.ending ? [] : WAIT_REASONS.filter((reason) => WAITS[reason](task));
}

function needsModel(task: Task): boolean {
  return task.model.inFlight === null && !hasAnswered(task) && !task.calls.some(isOpen);
}
