import { PerdureError } from "../../errors.ts";
import { recordReconciliation } from "../calls/doubt.ts";
import { abandonAttempt } from "../calls/outcomes.ts";
import type { TaskDraft } from "../events.ts";
import { pausedBecause } from "../lifecycle/commands.ts";
import { isActive } from "../lifecycle/state.ts";
import { waitingFor } from "../status.ts";
import { type Command, decide, type Moment, type Task } from "../task.ts";
import { giveUpUndoing } from "../undo/commands.ts";
import { isExecuting } from "../waits/state.ts";
import { isPoison } from "./state.ts";

interface Claimant {
  worker: string;
  /** Tools that are irreversible as deployed, whatever they were when their call began. */
  irreversible?: ReadonlySet<string>;
}

/**
 * Takes the task over, and accounts for every call that the last owner left running.
 * A task that has outlasted too many workers is put down again at once, with nothing left for a worker to try.
 */
export const claimTask =
  ({ worker, irreversible }: Claimant): Command =>
  (task, moment) => {
    const claimed: TaskDraft[] = [
      { type: "TaskClaimed", data: { worker }, content: null },
      ...task.calls
        .filter((call) => isExecuting(task, call))
        .map((call) => abandonAttempt(call, irreversible?.has(call.tool ?? "") ?? false)),
    ];
    if (!isPoison(task.claim)) return claimed;
    const events = [...claimed, ...quarantine(task, moment)];
    return [...events, ...releaseTask(worker)(decide(task, () => events, moment).task, moment)];
  };

function quarantine(task: Task, moment: Moment): TaskDraft[] {
  const message = `${task.claim.fruitless} workers in a row stopped while running this task. Fix the cause, then resume it.`;
  const unanswered = { kind: "unknown", cause: "crash", message } as const;
  return [
    ...task.calls.flatMap((call) => recordReconciliation(call.id, call.attempt, unanswered)(task, moment)),
    ...(isActive(task.life) ? [pausedBecause("crashes", message)] : []),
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
  if (!isActive(task.life)) throw new PerdureError("CONFLICT", `Task ${task.id} is not running.`);
}

export function requireHolder(task: Task, worker: string): void {
  if (task.claim.worker !== worker)
    throw new PerdureError("CONFLICT", `Task ${task.id} is not held by worker ${worker}.`);
}
