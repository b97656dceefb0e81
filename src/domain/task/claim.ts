import { PerdureError } from "../core/errors.ts";
import { abandonAttempt } from "./call-attempts.ts";
import { recordReconciliation } from "./call-doubt.ts";
import type { NewTaskEvent, TaskEvent } from "./events.ts";
import { isActive, pausedBecause } from "./lifecycle.ts";
import { waitingFor } from "./status.ts";
import { type Command, decide, type Moment, type Task } from "./task.ts";
import { giveUpUndoing } from "./undo.ts";
import { isExecuting } from "./waits.ts";

export interface Claim {
  worker: string | null;
  /** How many claims in a row have recorded no outcome, the present one included. */
  claimsWithoutProgress: number;
}

export const UNCLAIMED: Claim = { worker: null, claimsWithoutProgress: 0 };

export function evolveClaim(claim: Claim, event: TaskEvent): Claim {
  switch (event.type) {
    case "TaskClaimed":
      return { worker: event.data.worker, claimsWithoutProgress: claim.claimsWithoutProgress + 1 };
    case "TaskReleased":
    case "TaskCompleted":
    case "TaskFailed":
    case "TaskCancelled":
      return UNCLAIMED;

    case "ToolCallSucceeded":
    case "ToolCallReplayed":
    case "ToolCallPostponed":
    case "ToolCallFailed":
      return withProgress(claim);
    default:
      return claim;
  }
}

/** Resets the count of claims without progress. Call it for every event that records an outcome. */
export function withProgress(claim: Claim): Claim {
  return claim.claimsWithoutProgress === 0 ? claim : { ...claim, claimsWithoutProgress: 0 };
}

const RUNS_ALONE_AFTER = 2;
const PAUSES_AFTER = 3;

/** The task may be what kills its workers, so its next claim should endanger no other task. */
export function mustRunAlone(claim: Claim): boolean {
  return claim.claimsWithoutProgress === RUNS_ALONE_AFTER;
}

interface ClaimOptions {
  worker: string;
  /** The tools that are irreversible in the current deployment, whatever they were when their call began. */
  irreversible?: ReadonlySet<string>;
}

/**
 * Takes the task over, and accounts for every call that the last owner left running. A crash-looping task is paused and
 * released at once, with nothing left for a worker to try.
 */
export const claimTask =
  ({ worker, irreversible }: ClaimOptions): Command =>
  (task, moment) => {
    const claimed: NewTaskEvent[] = [
      { type: "TaskClaimed", data: { worker }, content: null },
      ...task.calls
        .filter((call) => isExecuting(task, call))
        .map((call) => abandonAttempt(call, call.tool !== null && irreversible?.has(call.tool) === true)),
    ];
    if (task.claim.claimsWithoutProgress < PAUSES_AFTER) return claimed;
    const events = [...claimed, ...quarantine(task, moment)];
    return [...events, ...releaseTask(worker)(decide(task, () => events, moment).task, moment)];
  };

function quarantine(task: Task, moment: Moment): NewTaskEvent[] {
  const message = `${task.claim.claimsWithoutProgress} workers in a row stopped while running this task. Fix the cause, then resume it.`;
  const unanswered = { kind: "unknown", cause: "crash", message } as const;
  return [
    ...task.calls.flatMap((call) => recordReconciliation(call.id, call.attempt, unanswered)(task, moment)),
    ...(isActive(task.lifecycle) ? [pausedBecause("crashes", message)] : []),
    ...giveUpUndoing(task),
  ];
}

export const releaseTask =
  (worker: string): Command =>
  (task) =>
    task.claim.worker === worker
      ? [{ type: "TaskReleased", data: { waitingFor: waitingFor(task) }, content: null }]
      : [];

/** Only the owner of an active task may log an intent. */
export function requireOwner(task: Task, worker: string): void {
  requireHolder(task, worker);
  if (!isActive(task.lifecycle)) throw new PerdureError("CONFLICT", `Task ${task.id} is not running.`);
}

export function requireHolder(task: Task, worker: string): void {
  if (task.claim.worker !== worker)
    throw new PerdureError("CONFLICT", `Task ${task.id} is not held by worker ${worker}.`);
}
