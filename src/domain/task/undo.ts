import { personOf } from "../core/actor.ts";
import type { Json } from "../core/json.ts";
import { argumentsContent } from "./call-payloads.ts";
import { type CallSummary, isOpen, sentAttempts } from "./calls.ts";
import type { EventOf, NewTaskEvent, TaskEvent } from "./events.ts";
import { cancelTask } from "./lifecycle.ts";
import { isWaitingFor, waitText } from "./status.ts";
import type { Command, Task } from "./task.ts";
import type { ToolSpec } from "./tool-rules.ts";

export interface Undo {
  onFailure: boolean;
  /** How many times compensation has begun. */
  round: number;
  active: boolean;
  /** The calls from this `orderOf` on have been tried in the current round. */
  reached: number;
  /** Calls below this `orderOf` are left as they are. */
  floor: number;
  rollback: { revision: number; fork: string; by: string; forked: boolean } | null;
}

export function initialUndo({ data }: EventOf<"TaskStarted">): Undo {
  return { onFailure: data.undoOnFailure, round: 0, active: false, reached: 0, floor: 0, rollback: null };
}

export function evolveUndo(before: Undo, event: TaskEvent): Undo {
  const undo = withRollback(before, event);
  const isLateSuccess = event.type === "ToolCallSucceeded" && undo.round > 0 && !event.data.call.includes("undo");
  const needsNewRound = isLateSuccess && !(undo.active && undo.reached === Number.MAX_SAFE_INTEGER);
  if (event.type === "CompensationRequested" || (event.type === "TaskFailed" && undo.onFailure) || needsNewRound) {
    return { ...undo, round: undo.round + 1, active: true, reached: Number.MAX_SAFE_INTEGER };
  }
  if (event.type === "UndoRequested") return { ...undo, reached: event.data.order };
  return event.type === "CompensationFinished" ? { ...undo, active: false } : undo;
}

function withRollback(undo: Undo, event: TaskEvent): Undo {
  if (event.type !== "CompensationRequested") return undo;
  const { rollback } = event.data;
  return rollback
    ? {
        ...undo,
        floor: (rollback.revision + 1) * 1000,
        rollback: { ...rollback, by: personOf(event.actor), forked: false },
      }
    : { ...undo, floor: 0 };
}

/** A call that changed the world or may have, and the latest attempt at undoing it. */
export interface SideEffect<C extends CallSummary = CallSummary> {
  call: C;
  undo: C | undefined;
  delegated: boolean;
}

/**
 * Picks the side effects among a task's calls, newest first. A delegation counts however it ended, since the child may
 * have acted before that.
 */
export function sideEffectsAmong<C extends CallSummary>(
  calls: readonly C[],
  tools: readonly ToolSpec[],
  delegated: ReadonlySet<string>,
): SideEffect<C>[] {
  const undos = new Map(calls.map((call) => [call.undoes, call]));
  const inWorkspace = (call: C) => tools.find(({ name }) => name === call.tool)?.reach === "workspace";
  const changesWorld = (call: C) =>
    call.effect === "irreversible" || (call.effect === "idempotent" && !inWorkspace(call));
  // An idempotent call that was cut off may have had its effect.
  const mayHaveActed = ({ status, effect, cutOffBy, ...call }: C) =>
    status === "SUCCEEDED" ||
    status === "IN_DOUBT" ||
    (status === "CANCELLED" && sentAttempts(call) > 0) ||
    (status === "FAILED" && effect === "idempotent" && cutOffBy !== null);
  return calls
    .filter((call) => call.undoes === null && (delegated.has(call.id) || (changesWorld(call) && mayHaveActed(call))))
    .map((call) => ({ call, undo: undos.get(call.id), delegated: delegated.has(call.id) }))
    .sort((a, b) => orderOf(b.call) - orderOf(a.call));
}

/** Orders calls by when they ended. A cancel ends several calls at one revision, so the index tells those apart. */
export function orderOf({ outcomeRevision, requestRevision, index }: CallSummary): number {
  return (outcomeRevision ?? requestRevision) * 1000 + index;
}

/** For each call that has been undone, the id of its undo. */
export function undosAmong(calls: readonly CallSummary[]): Map<string, string> {
  return new Map(calls.flatMap(({ id, undoes, status }) => (undoes && status === "SUCCEEDED" ? [[undoes, id]] : [])));
}

export const isUndone = ({ undo }: SideEffect): boolean => undo?.status === "SUCCEEDED";

export function undoStatusOf(
  sideEffect: SideEffect,
  { active, reached }: Undo,
): "PENDING" | "UNDONE" | "FAILED" | "IMPOSSIBLE" {
  if (isUndone(sideEffect)) return "UNDONE";
  if (active && (orderOf(sideEffect.call) < reached || (sideEffect.undo && isOpen(sideEffect.undo)))) return "PENDING";
  return sideEffect.undo ? "FAILED" : "IMPOSSIBLE";
}

export function undoText(task: Task): string | null {
  const { undo, calls } = task;
  if (!undo.active) return undo.round > 0 ? "finished" : null;
  const open = calls.find(isOpen);
  if (open?.status === "IN_DOUBT") return `waiting for resolution: ${open.tool} is in doubt`;
  if (open?.status === "AWAITING_APPROVAL") return `waiting for approval: ${open.tool}`;
  const credential = waitText(task, "CREDENTIAL");
  if (credential) return `waiting for ${credential}`;
  return isWaitingFor(task, "CHILDREN") ? "waiting for children" : "under way";
}

/** Starts undoing a task, cancelling it first if it is open. A second request retries what the first left undone. */
export const compensateTask =
  (reason: string | null): Command =>
  (task, moment) => {
    if (task.undo.active) return [];
    const cancelled = task.lifecycle.ending
      ? []
      : cancelTask(reason ?? "Cancelled in order to be undone.")(task, moment);
    return [...cancelled, { type: "CompensationRequested", data: {}, content: null }];
  };

export const requestUndo =
  (call: CallSummary, args: Json, input?: Json): Command =>
  ({ undo }) => {
    const data = { call: `${call.id}.undo${undo.round}`, tool: call.tool, undoes: call.id, order: orderOf(call) };
    return [{ type: "UndoRequested", data, content: argumentsContent(args, input) }];
  };

export const finishUndoing = (): Command => () => [
  { type: "CompensationFinished", data: { gaveUp: false }, content: null },
];

export function giveUpUndoing({ undo }: Task): NewTaskEvent[] {
  return undo.active ? [{ type: "CompensationFinished", data: { gaveUp: true }, content: null }] : [];
}
