import { personOf } from "../../actor.ts";
import { isOpen } from "../calls/state.ts";
import type { EventOf, TaskEvent } from "../events.ts";
import type { Task } from "../task.ts";

export interface Undo {
  onFailure: boolean;
  /** How often compensation has begun. */
  round: number;
  active: boolean;
  /** In this round, the calls from this `orderOf` on have had their turn. */
  reached: number;
  /** Calls below this `orderOf` are left as they are. */
  floor: number;
  rollback: { revision: number; fork: string; by: string; forked: boolean } | null;
}

export function initialUndo({ data }: EventOf<"TaskStarted">): Undo {
  return { onFailure: data.undoOnFailure, round: 0, active: false, reached: 0, floor: 0, rollback: null };
}

function withRollback(undo: Undo, event: TaskEvent): Undo {
  if (event.type === "RollbackForked")
    return { ...undo, rollback: undo.rollback && { ...undo.rollback, forked: true } };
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

export function evolveUndo(before: Undo, event: TaskEvent): Undo {
  const undo = withRollback(before, event);
  const isLateSuccess = event.type === "ToolCallSucceeded" && undo.round > 0 && !event.data.call.includes("undo");
  const missedItsTurn = isLateSuccess && !(undo.active && undo.reached === Number.MAX_SAFE_INTEGER);
  if (event.type === "CompensationRequested" || (event.type === "TaskFailed" && undo.onFailure) || missedItsTurn) {
    return { ...undo, round: undo.round + 1, active: true, reached: Number.MAX_SAFE_INTEGER };
  }
  if (event.type === "UndoRequested") return { ...undo, reached: event.data.order };
  return event.type === "CompensationFinished" ? { ...undo, active: false } : undo;
}

export function undoText({ undo, calls, delegation }: Task): string | null {
  if (!undo.active) return undo.round > 0 ? "finished" : null;
  const open = calls.find(isOpen);
  if (open?.status === "IN_DOUBT") return `waiting for resolution: ${open.tool} is in doubt`;
  if (open?.status === "AWAITING_APPROVAL") return `waiting for approval: ${open.tool}`;
  return delegation.children.length > 0 ? "waiting for children" : "under way";
}
