import { messageOf } from "../../domain/core/errors.ts";
import { backoffMs } from "../../domain/core/time.ts";
import { isActive, pausedBecause } from "../../domain/task/lifecycle.ts";
import type { Action } from "../../domain/task/policy.ts";
import type { Command } from "../../domain/task/task.ts";
import type { Logger } from "../core/logger.ts";
import { pause } from "../core/notifier.ts";
import { retryWhileUnavailable } from "../core/retry.ts";
import type { UnitOfWork } from "./unit-of-work.ts";

const FIRST_BACKOFF_MS = 1000;
const MAX_BACKOFF_MS = 300_000;
/** The task cannot go on without these. They are tried for about a minute, and then it pauses and says why. */
const BLOCKING: Action["kind"][] = ["check", "openWorkspace", "createChild"];
const BLOCKING_ATTEMPTS = 7;

/** A chore stays on the agenda while it is under way, so a run tells by this name that it has begun it. */
export function choreName(action: Action): string | undefined {
  switch (action.kind) {
    case "reconcile":
      return `${action.kind} ${action.call.id}`;
    case "createChild":
    case "recallChild":
      return `${action.kind} ${action.child.child}`;
    // The wait for a slot of the model.
    case "callModel":
    case "check":
    case "openWorkspace":
    case "informParent":
    case "leaveMemories":
    case "extract":
    case "forkRollback":
      return action.kind;
    default:
      return undefined;
  }
}

/** Arranges for the work to be done once the turn is stored, and done again, with backoff, if it throws. */
export function planChore(
  unit: UnitOfWork,
  action: Action,
  logger: Logger,
  work: (abort: AbortSignal, report: (outcome: Command) => void) => Promise<void>,
): void {
  const { id: taskId, revision } = unit.task;
  const pausable = BLOCKING.includes(action.kind) && isActive(unit.task.life);
  unit.launches.push({
    kind: "chore",
    revision: "call" in action ? (action.call.outcomeRevision ?? revision) : revision,
    chore: choreName(action),
    async perform(abort, report, stall) {
      for (let attempt = 1; !abort.aborted; attempt++) {
        try {
          return await retryWhileUnavailable(abort, () => work(abort, report));
        } catch (err) {
          if (abort.aborted) return;
          logger.error({ taskId, chore: action.kind, attempt, err }, "The worker could not go on with a task");
          if (pausable && attempt === BLOCKING_ATTEMPTS) return report(pauseFor(action, err));
          if (!pausable) stall();
          await pause(backoffMs(attempt - 1, FIRST_BACKOFF_MS, MAX_BACKOFF_MS), abort);
        }
      }
    },
  });
}

function pauseFor({ kind }: Action, error: unknown): Command {
  const message = `The worker failed ${BLOCKING_ATTEMPTS} times at "${kind}". Fix the cause, then resume the task. ${messageOf(error)}`;
  return (task) => (isActive(task.life) ? [pausedBecause("crashes", message)] : []);
}
