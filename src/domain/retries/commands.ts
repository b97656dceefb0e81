import { asUuid, sha256 } from "../core/digest.ts";
import { PerdureError } from "../core/errors.ts";
import { forkId } from "../log/streams.ts";
import { isOpen, sentAttempts } from "../task/calls.ts";
import { kindOf } from "../task/fork.ts";
import { statusOf } from "../task/status.ts";
import type { Command, Task } from "../task/task.ts";
import type { Retry } from "./feature.ts";

/** Why the task can never be retried, in the words that follow its id. */
export function whyNeverRetried(task: Task): string | undefined {
  const { lifecycle, delegation, undo } = task;
  if (lifecycle.erased) return "has been erased";
  if (lifecycle.ending !== "FAILED") return `is ${statusOf(task)}, and only a failed task can be retried`;
  if (kindOf(task) !== "REAL") return "did not really run. Fork it instead";
  if (delegation.lineage) return `is a child, whose failure goes to its parent ${delegation.lineage.parent}`;
  return undo.rollback ? `has been rolled back, and goes on as ${undo.rollback.fork}` : undefined;
}

function obstacleIn(task: Task): string | undefined {
  const never = whyNeverRetried(task);
  if (never) return never;
  if (task.undo.active) return "is being undone. Retry it when that has finished";
  const unsettled = task.calls.find((call) => isOpen(call) && call.effect !== "read" && sentAttempts(call) > 0);
  return unsettled && `has the call ${unsettled.id}, whose outcome is not known. Resolve that first`;
}

export const refusalOfRetry = ({ id }: Task, why: string): PerdureError =>
  new PerdureError("CONFLICT", `Cannot retry: task ${id} ${why}.`);

export const canRetry = (task: Task): boolean => task.retry === null && obstacleIn(task) === undefined;

/** `plan` is needed only if the task can be retried. A task that has been retried stays as it is. */
export const requestRetry =
  (plan?: Omit<Retry, "fork">): Command =>
  (task) => {
    if (task.retry && !task.lifecycle.erased) return [];
    const obstacle = obstacleIn(task);
    if (obstacle) throw refusalOfRetry(task, obstacle);
    if (!plan) throw new Error(`The retry of task ${task.id} has no plan.`);
    const fork = forkId(asUuid(sha256(JSON.stringify(["retry", task.id]))));
    return [{ type: "RetryRequested", data: { fork, ...plan }, content: null }];
  };

export const recordRetryFork =
  (): Command =>
  ({ retry }) =>
    retry?.forked === false ? [{ type: "RetryForked", data: { fork: retry.fork }, content: null }] : [];
