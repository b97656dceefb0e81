import { bookingAgenda, type Unbooked } from "../agent/billing.ts";
import { isOutOfReplies } from "../agent/non-answers.ts";
import { isOutOfSteps } from "../agent/stages.ts";
import { needsVerifying } from "../agent/verification.ts";
import type { Instant } from "../core/time.ts";
import { type Child, familyAgenda } from "../delegation/state.ts";
import { memoryAgenda } from "../memory/task-state.ts";
import { spentMeasures } from "./budget.ts";
import { needsReconciling } from "./call-doubt.ts";
import { type Call, isOpen } from "./calls.ts";
import { isActive } from "./lifecycle.ts";
import type { Task } from "./task.ts";
import { answerTo, isExecuting } from "./waits.ts";

export type Action =
  | { kind: "callModel" | "finish" | "giveUp" | "closeIdle" | "startStage" | "stopStage" | "check" | "review" }
  | { kind: "openWorkspace" | "informParent" | "undoNext" | "leaveMemories" | "extract" | "feed" | "forkRollback" }
  | { kind: "runCall" | "expireApproval" | "reconcile" | "endWait"; call: Call }
  | { kind: "createChild" | "recallChild"; child: Child }
  | { kind: "bookAbandoned"; unbooked: Unbooked };

/** An action and the earliest instant for it. */
export type Entry = Action & { at: Instant };

export const AT_ONCE: Instant = 0;

/** Everything that the task will do by itself, now or later, unless something else happens first. */
export function scheduledActions(task: Task): Entry[] {
  if (task.imported) return [];
  const duties = [
    ...bookingAgenda(task),
    ...task.calls.filter(needsReconciling).map((call): Entry => ({ kind: "reconcile", call, at: AT_ONCE })),
    ...familyAgenda(task),
    ...memoryAgenda(task),
  ];
  if (task.undo.active) return [...duties, ...undoing(task)];
  if (task.undo.rollback?.forked === false) return [...duties, ...atOnce("forkRollback")];
  return isActive(task.life) ? [...duties, ...behindWorkspace(task, work(task))] : duties;
}

function work(task: Task): Entry[] {
  if (task.calls.some(isOpen)) return task.calls.flatMap((call) => callAgenda(task, call));
  if (task.model.inFlight !== null || task.budget.unbooked || task.delegation.children.length > 0) return [];
  if (task.stages.due) return atOnce("startStage");
  if (isOutOfReplies(task)) return [{ kind: "giveUp", at: AT_ONCE }];
  if (task.fork?.recordingEnded === false && isSettled(task)) return atOnce("feed");
  if (isSettled(task)) return [afterAnswer(task)];
  if (hasAnswered(task) && !task.verification.checked) return atOnce("check");
  if (!hasAnswered(task) && isOutOfSteps(task.stages)) return atOnce("stopStage");
  if (spentMeasures(task.budget).length > 0) return [];
  if (hasAnswered(task)) return atOnce("review");
  return [{ kind: "callModel", at: task.budget.cap?.until ?? task.model.retryAt ?? AT_ONCE }];
}

/** One call at a time, and none while the outcome of another is open. */
function undoing(task: Task): Entry[] {
  if (task.calls.some(isOpen)) return task.calls.flatMap((call) => callAgenda(task, call));
  return task.delegation.children.length > 0 ? [] : atOnce("undoNext");
}

const NEED_FILES: Action["kind"][] = ["callModel", "runCall", "check"];

function behindWorkspace({ workspace, fork }: Task, entries: Entry[]): Entry[] {
  const needing = fork?.tools === "RECORDED" ? ["check"] : NEED_FILES;
  if (!workspace || workspace.open) return entries;
  return entries.map((entry) => (needing.includes(entry.kind) ? { kind: "openWorkspace", at: entry.at } : entry));
}

function atOnce(kind: "startStage" | "stopStage" | "check" | "review" | "undoNext" | "feed" | "forkRollback"): Entry[] {
  return [{ kind, at: AT_ONCE }];
}

export function next(task: Task, now: Instant): Action[] {
  return scheduledActions(task).filter(({ at }) => at <= now);
}

/** When the task next needs a worker. Null while it only waits for people. */
export function dueAt(task: Task): Instant | null {
  if (task.claim.worker !== null || task.calls.some((call) => isExecuting(task, call))) return AT_ONCE;
  const instants = scheduledActions(task).map(({ at }) => at);
  return instants.length > 0 ? Math.min(...instants) : null;
}

/** The model's last reply was an answer, and nothing has been said since. */
export function hasAnswered(task: Task): boolean {
  return task.model.step?.calls === 0 && !task.model.step.nonAnswer && task.conversation.unseen.length === 0;
}

/** It has answered, and nothing is left to verify. */
export function isSettled(task: Task): boolean {
  return hasAnswered(task) && !needsVerifying(task) && task.stages.due === null;
}

function callAgenda(task: Task, call: Call): Entry[] {
  const wait = task.waits.open.find((open) => open.call === call.id);
  if (wait) {
    const at = answerTo(task, wait) === undefined ? wait.until : AT_ONCE;
    return at === null ? [] : [{ kind: "endWait", call, at }];
  }
  if (call.status === "PENDING") return [{ kind: "runCall", call, at: call.retryAt ?? AT_ONCE }];
  return call.expiresAt === null ? [] : [{ kind: "expireApproval", call, at: call.expiresAt }];
}

function afterAnswer({ conversation }: Task): Entry {
  if (!conversation.open) return { kind: "finish", at: AT_ONCE };
  return { kind: "closeIdle", at: conversation.lastActiveAt + conversation.idleMs };
}
