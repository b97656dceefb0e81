import type { Instant } from "../core/time.ts";
import { needsReconciling } from "./call-doubt.ts";
import { type Call, isOpen } from "./calls.ts";
import { hooksOf } from "./hooks.ts";
import { isActive } from "./lifecycle.ts";
import { isWaitingFor } from "./status.ts";
import type { Task } from "./task.ts";
import { answerTo, isExecuting, waitOf } from "./waits.ts";

/** The kinds of action that a worker can be asked to do, each with its parameters. Each feature declares its own. */
export interface Actions {
  runCall: { call: Call };
  expireApproval: { call: Call };
  endWait: { call: Call };
  reconcile: { call: Call };
  undoNext: object;
}

interface Schedule {
  /** The earliest instant at which the action may run. */
  at: Instant;
  /** Tells apart actions of one kind that can be under way together. */
  key?: string;
  /** Whether the action is a retry. If a retry is due in a moment, the worker keeps the task until then. */
  isRetry?: boolean;
  endsTask?: boolean;
}

export type ActionOf<Kind extends keyof Actions> = { kind: Kind } & Actions[Kind] & Schedule;
export type ScheduledAction = { [Kind in keyof Actions]: ActionOf<Kind> }[keyof Actions];

export const AT_ONCE: Instant = 0;

/** Everything that the task will do by itself, now or later, unless something else happens first. */
export function scheduledActions(task: Task): ScheduledAction[] {
  if (task.imported) return [];
  const duties = [...reconciliations(task), ...fromFeatures(task, "duties")];
  if (task.undo.active) return [...duties, ...work(task)];
  if (!isActive(task.lifecycle)) return duties;
  const amended = hooksOf(task.features, "amendSchedule").reduce(
    (actions, amend) => amend(task, actions) ?? actions,
    work(task),
  );
  return [...duties, ...amended];
}

function work(task: Task): ScheduledAction[] {
  if (task.calls.some(isOpen)) return task.calls.flatMap((call) => actionsFor(task, call));
  if (isWaitingFor(task, "CHILDREN")) return [];
  if (task.undo.active) return [{ kind: "undoNext", at: AT_ONCE }];
  return fromFeatures(task, "nextStep");
}

/** A loop, since this runs several times for each event and `flatMap` is many times as slow. */
function fromFeatures(task: Task, hook: "duties" | "nextStep"): ScheduledAction[] {
  const actions: ScheduledAction[] = [];
  for (const schedule of hooksOf(task.features, hook)) for (const action of schedule(task)) actions.push(action);
  return actions;
}

function actionsFor(task: Task, call: Call): ScheduledAction[] {
  const wait = waitOf(task.waits, call.id);
  if (wait) {
    const at = answerTo(task, wait) === undefined ? wait.until : AT_ONCE;
    return at === null ? [] : [{ kind: "endWait", call, at }];
  }
  if (call.status === "PENDING") {
    if (isHeld(task, call)) return [];
    return [{ kind: "runCall", call, at: call.retryAt ?? AT_ONCE, isRetry: call.retryAt !== null }];
  }
  return call.expiresAt === null ? [] : [{ kind: "expireApproval", call, at: call.expiresAt }];
}

export const isHeld = (task: Task, call: Call): boolean =>
  hooksOf(task.features, "holdsCall").some((holds) => holds(task, call));

function reconciliations({ calls }: Task): ScheduledAction[] {
  return calls.filter(needsReconciling).map((call) => ({ kind: "reconcile", call, key: call.id, at: AT_ONCE }));
}

export function dueActions(task: Task, now: Instant): ScheduledAction[] {
  return scheduledActions(task).filter(({ at }) => at <= now);
}

/** When the task next needs a worker. It is null while the task waits only for something from outside. */
export function dueAt(task: Task): Instant | null {
  if (task.claim.worker !== null || task.calls.some((call) => isExecuting(task, call))) return AT_ONCE;
  const instants = scheduledActions(task).map(({ at }) => at);
  return instants.length > 0 ? Math.min(...instants) : null;
}
