import { isoTime } from "../core/time.ts";
import { needsReconciling } from "./call-doubt.ts";
import type { Call, CallStatus } from "./calls.ts";
import { WAIT_REASONS, type WaitReason } from "./events.ts";
import { hooksOf } from "./hooks.ts";
import { AT_ONCE, dueAt } from "./policy.ts";
import type { Task } from "./task.ts";
import { votesNeeded } from "./tool-rules.ts";
import { awaitsSubject, votesGiven } from "./votes.ts";
import { type Wait, waitsFor } from "./waits.ts";

export const OPEN_STATUSES = ["QUEUED", "RUNNING", "WAITING", "PAUSED"] as const;
export const TASK_STATUSES = [...OPEN_STATUSES, "COMPLETED", "FAILED", "CANCELLED"] as const;
export type TaskStatus = (typeof TASK_STATUSES)[number];

export function statusOf(task: Task): TaskStatus {
  if (task.lifecycle.ending) return task.lifecycle.ending;
  if (task.lifecycle.paused) return "PAUSED";
  if (task.claim.worker !== null) return "RUNNING";
  return dueAt(task) === AT_ONCE ? "QUEUED" : "WAITING";
}

export type WaitRules = Partial<Record<WaitReason, (task: Task) => string | false>>;

const CORE_WAITS: WaitRules = {
  APPROVAL: (task) =>
    task.calls.some((call) => call.status === "AWAITING_APPROVAL") &&
    `approval: ${describeCalls(task, "AWAITING_APPROVAL", approvalText)}`,
  INPUT: (task) => describeWaits(task, "INPUT", "an answer to "),
  RESOLUTION: (task) =>
    task.calls.some((call) => call.status === "IN_DOUBT" && !needsReconciling(call)) &&
    `resolution: ${describeCalls(task, "IN_DOUBT", (call) => `${call.tool} is in doubt`)}`,
  TIMER: (task) =>
    describeWaits(task, "TIMER", "a timer") || (task.calls.some((call) => call.retryAt !== null) && "a retry"),
  SIGNAL: (task) => describeWaits(task, "SIGNAL", "the signal "),
};

/** The words that follow "Waiting for". Undefined if the task does not wait for that reason. */
export function waitText(task: Task, reason: WaitReason): string | undefined {
  let text = CORE_WAITS[reason]?.(task);
  for (const rules of hooksOf(task.features, "waitsFor")) text ||= rules[reason]?.(task);
  return text || undefined;
}

export const isWaitingFor = (task: Task, reason: WaitReason): boolean => waitText(task, reason) !== undefined;

/** A running task can wait too, when one of its parallel calls does. */
export function waitingFor(task: Task): WaitReason[] {
  return task.lifecycle.ending ? [] : WAIT_REASONS.filter((reason) => isWaitingFor(task, reason));
}

function describeCalls({ calls }: Task, status: CallStatus, describe: (call: Call) => string): string {
  return calls
    .filter((call) => call.status === status)
    .map(describe)
    .join("; ");
}

function approvalText(call: Call): string {
  const caution = call.caution ? ", which may have been made already" : "";

  return `${call.tool}, ${votesGiven(call)} of ${votesNeeded(call.rule)}${awaitsSubject(call) ? ", to be confirmed by the user" : ""}${caution}`;
}

function describeWaits(task: Task, reason: Wait["reason"], prefix: string): string {
  return waitsFor(task, reason)
    .map(
      ({ text, until }) =>
        `${prefix}${text === null ? "" : `"${text}"`}${until === null ? "" : `, until ${isoTime(until)}`}`,
    )
    .join("; ");
}
