import type { Instant } from "../time.ts";
import { spentMeasures } from "./budget/state.ts";
import { needsReconciling } from "./calls/doubt.ts";
import { type Call, isOpen } from "./calls/state.ts";
import { isActive } from "./lifecycle/state.ts";
import type { Task } from "./task.ts";

export type Action =
  { kind: "callModel" | "finish" | "closeIdle" } | { kind: "runCall" | "expireApproval" | "reconcile"; call: Call };

/** An action and the earliest instant for it. */
export type Entry = Action & { at: Instant };

export const AT_ONCE: Instant = 0;

/** Everything that the task will do by itself, now or later, unless something else happens first. */
export function agenda(task: Task): Entry[] {
  const checks = task.calls.filter(needsReconciling).map((call): Entry => ({ kind: "reconcile", call, at: AT_ONCE }));
  if (!isActive(task.life)) return checks;
  if (task.calls.some(isOpen)) return [...checks, ...task.calls.flatMap(callAgenda)];
  if (task.model.inFlight !== null) return [];
  if (hasAnswered(task)) return [afterAnswer(task)];
  if (spentMeasures(task.budget).length > 0) return [];
  return [{ kind: "callModel", at: task.model.retryAt ?? AT_ONCE }];
}

export function next(task: Task, now: Instant): Action[] {
  return agenda(task).filter(({ at }) => at <= now);
}

/** When the task next needs a worker. Null while it only waits for people. */
export function dueAt(task: Task): Instant | null {
  if (task.claim.worker !== null || task.calls.some((call) => call.status === "RUNNING")) return AT_ONCE;
  const instants = agenda(task).map(({ at }) => at);
  return instants.length > 0 ? Math.min(...instants) : null;
}

/** The model's last reply asked for nothing, and nothing has been said since. */
export function hasAnswered(task: Task): boolean {
  return task.model.step?.calls === 0 && task.conversation.unseen.length === 0;
}

function callAgenda(call: Call): Entry[] {
  if (call.status === "PENDING") return [{ kind: "runCall", call, at: call.retryAt ?? AT_ONCE }];
  return call.expiresAt === null ? [] : [{ kind: "expireApproval", call, at: call.expiresAt }];
}

function afterAnswer({ conversation }: Task): Entry {
  if (!conversation.open) return { kind: "finish", at: AT_ONCE };
  return { kind: "closeIdle", at: conversation.lastActiveAt + conversation.idleMs };
}
