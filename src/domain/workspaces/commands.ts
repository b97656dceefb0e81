import type { EventOf, NewTaskEvent } from "../task/events.ts";
import { isActive, pausedBecause } from "../task/lifecycle.ts";
import type { Command, Task } from "../task/task.ts";

/** Only the worker that holds the task may record a snapshot, and only on top of the last one in the log. */
function follows(task: Task, worker: string, [first]: NewTaskEvent[]): boolean {
  const isNext = first?.type !== "WorkspaceSnapshotted" || first.data.base === (task.workspace?.snapshot?.id ?? null);
  return task.claim.worker === worker && isNext;
}

export const recordOpening =
  (worker: string, found: EventOf<"WorkspaceOpened">["data"]["found"], snapshot: NewTaskEvent[]): Command =>
  (task) =>
    follows(task, worker, snapshot) ? [...snapshot, { type: "WorkspaceOpened", data: { found }, content: null }] : [];

export const recordWorkspaceFailure =
  (worker: string, cause: string): Command =>
  (task) =>
    task.claim.worker === worker && isActive(task.lifecycle)
      ? [pausedBecause("workspace", `The workspace cannot be used. Fix the cause, then resume the task. ${cause}`)]
      : [];

export const holdChecks =
  (reply: number, problem: string): Command =>
  (task) => {
    if (!isActive(task.lifecycle) || task.model.step?.revision !== reply) return [];
    const message = `A check of the answer needs approval: ${problem} Look at the files, and resume the task to allow it.`;
    return [{ type: "ChecksHeld", data: {}, content: null }, pausedBecause("workspace", message)];
  };

/**
 * Records an outcome with the files as the call left them. If the snapshot can no longer be recorded, the outcome of a
 * call that changed only files is dropped too, and the next worker runs that call again.
 */
export const withSnapshot =
  (worker: string, snapshot: NewTaskEvent[], outcome: Command, onlyFiles: boolean): Command =>
  (task, moment) => {
    if (follows(task, worker, snapshot)) return [...snapshot, ...outcome(task, moment)];
    return onlyFiles ? [] : outcome(task, moment);
  };
