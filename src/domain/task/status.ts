import { needsVerifying } from "../agent/verification.ts";
import { spentMeasures } from "./budget.ts";
import { needsReconciling } from "./call-doubt.ts";
import { isOpen } from "./calls.ts";
import { WAIT_REASONS, type WaitReason } from "./events.ts";
import { AT_ONCE, dueAt, hasAnswered, isSettled } from "./policy.ts";
import type { Task } from "./task.ts";
import { waitsFor } from "./waits.ts";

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
  INPUT: (task) => (task.conversation.open && isSettled(task)) || waitsFor(task, "INPUT").length > 0,
  RESOLUTION: (task) => task.calls.some((call) => call.status === "IN_DOUBT" && !needsReconciling(call)),
  BUDGET: (task) => needsModel(task) && (task.budget.cap !== null || spentMeasures(task.budget).length > 0),
  TIMER: (task) =>
    task.model.retryAt !== null ||
    task.calls.some((call) => call.retryAt !== null) ||
    waitsFor(task, "TIMER").length > 0,
  SIGNAL: (task) => waitsFor(task, "SIGNAL").length > 0,
  CHILDREN: (task) => task.delegation.children.length > 0,
};

/** A running task can wait too, when one of its parallel calls does. */
export function waitingFor(task: Task): WaitReason[] {
  return task.life.ending ? [] : WAIT_REASONS.filter((reason) => WAITS[reason](task));
}

function needsModel(task: Task): boolean {
  const needsReviewer = task.verification.checked !== null && needsVerifying(task);
  const isBusy = task.model.inFlight !== null || task.calls.some(isOpen) || task.delegation.children.length > 0;
  return !isBusy && (!hasAnswered(task) || needsReviewer);
}
