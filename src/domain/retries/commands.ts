import { asUuid, sha256 } from "../core/digest.ts";
import { PerdureError } from "../core/errors.ts";
import { forkId } from "../log/streams.ts";
import { isOpen } from "../task/calls.ts";
import { kindOf } from "../task/fork.ts";
import { statusOf } from "../task/status.ts";
import type { Command, Task } from "../task/task.ts";
import type { Retry } from "./feature.ts";

/** Why the task cannot be retried, in the words that follow its id. */
function obstacleIn(task: Task): string | undefined {
  const { lifecycle, delegation, undo, calls } = task;
  if (lifecycle.erased) return "has been erased";
  if (lifecycle.ending !== "FAILED") return `is ${statusOf(task)}, and only a failed task can be retried`;
  if (kindOf(task) !== "REAL") return "did not really run. Fork it instead";
  if (delegation.lineage) return `is a child, whose failure goes to its parent ${delegation.lineage.parent}`;
  if (undo.rollback) return `has been rolled back, and goes on as ${undo.rollback.fork}`;
  if (undo.active) return "is being undone. Retry it when that has finished";
  const unsettled = calls.find((call) => isOpen(call) && call.effect !== "read" && call.attempt > 0);
  return unsettled && `has the call ${unsettled.id}, whose outcome is not known. Resolve that first`;
}

export const canRetry = (task: Task): boolean => task.retry === null && obstacleIn(task) === undefined;

/** `plan` is needed only if the task can be retried. A task that has been retried stays as it is. */
export const requestRetry =
  (plan?: Omit<Retry, "fork">): Command =>
  (task) => {
    if (task.retry && !task.lifecycle.erased) return [];
    const obstacle = obstacleIn(task);
    if (obstacle) throw new PerdureError("CONFLICT", `Cannot retry: task ${task.id} ${obstacle}.`);
    if (!plan) throw new Error(`The retry of task ${task.id} has no plan.`);
    const fork = forkId(asUuid(sha256(JSON.stringify(["retry", task.id]))));
    return [{ type: "RetryRequested", data: { fork, ...plan }, content: null }];
  };

export const recordRetryFork =
  (): Command =>
  ({ retry }) =>
    retry?.forked === false ? [{ type: "RetryForked", data: { fork: retry.fork }, content: null }] : [];
