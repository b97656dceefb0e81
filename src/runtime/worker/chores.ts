import type { Action } from "../../domain/task/policy.ts";
import type { Command } from "../../domain/task/task.ts";
import { pause } from "../async/bell.ts";
import { outlast } from "../async/outages.ts";
import type { Logger } from "../logger.ts";
import type { Turn } from "./turn.ts";

const RETRY_MS = 10_000;

/** A chore stays on the agenda while it is under way, so a run tells by this name that it has begun it. */
export function choreName(action: Action): string | undefined {
  switch (action.kind) {
    case "reconcile":
      return `${action.kind} ${action.call.id}`;
    case "createChild":
    case "recallChild":
      return `${action.kind} ${action.child.child}`;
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

/** Arranges for the work to be done once the turn is stored, and done again for as long as it throws. */
export function planChore(
  turn: Turn,
  action: Action,
  logger: Logger,
  work: (abort: AbortSignal, report: (outcome: Command) => void) => Promise<void>,
): void {
  const { id: taskId, revision } = turn.task;
  turn.launches.push({
    kind: "chore",
    revision: "call" in action ? (action.call.outcomeRevision ?? revision) : revision,
    chore: choreName(action),
    async perform(abort, report) {
      while (!abort.aborted) {
        try {
          return await outlast(abort, () => work(abort, report));
        } catch (err) {
          if (!abort.aborted)
            logger.error({ taskId, chore: action.kind, err }, "The worker could not go on with a task");
          await pause(RETRY_MS, abort);
        }
      }
    },
  });
}
