import { messageOf } from "../../domain/core/errors.ts";
import { backoffMs } from "../../domain/core/time.ts";
import { isActive, pauseIfActive } from "../../domain/task/lifecycle.ts";
import type { ScheduledAction } from "../../domain/task/policy.ts";
import type { Command } from "../../domain/task/task.ts";
import { pause } from "../core/notifier.ts";
import type { ReportOutcome, UnitOfWork } from "./unit-of-work.ts";

const FIRST_BACKOFF_MS = 1000;
const MAX_BACKOFF_MS = 300_000;
/** With backoff, this many attempts take about a minute. */
const BLOCKING_ATTEMPTS = 7;

/** An action stays scheduled while its job is under way, so a run tells by this name that it has begun it. */
export const jobName = ({ kind, key }: Pick<ScheduledAction, "kind" | "key">): string =>
  key ? `${kind} ${key}` : kind;

interface JobOptions {
  /** Set if the task cannot go on without the job. If the job keeps failing, the task pauses and says why. */
  blocksTask?: boolean;
  /** The revision of the event that the job acts on. It defaults to the task's last. */
  revision?: number;
}

/** Arranges for the work to be done once the unit is stored, and done again, with backoff, if it throws. */
export function planJob(
  unit: UnitOfWork,
  action: ScheduledAction,
  work: (abort: AbortSignal, report: ReportOutcome) => Promise<void>,
  { blocksTask = false, revision = unit.task.revision }: JobOptions = {},
): void {
  const { id: taskId, lifecycle } = unit.task;
  const { logger, clock, outages } = unit.run;
  const pausable = blocksTask && isActive(lifecycle);
  unit.effects.push({
    revision,
    job: jobName(action),
    async perform(abort, report, stall) {
      for (let attempt = 1; !abort.aborted; attempt++) {
        try {
          return await outages.waitOut(abort, () => work(abort, report));
        } catch (err) {
          if (abort.aborted) return;
          logger.error({ taskId, job: action.kind, attempt, err }, "The worker could not go on with a task");
          if (pausable && attempt === BLOCKING_ATTEMPTS) return report(pauseFor(action, err));
          if (!pausable) stall();
          await pause(clock, backoffMs(attempt - 1, FIRST_BACKOFF_MS, MAX_BACKOFF_MS), abort);
        }
      }
    },
  });
}

function pauseFor({ kind }: ScheduledAction, error: unknown): Command {
  const message = `The worker failed ${BLOCKING_ATTEMPTS} times at "${kind}". Fix the cause, then resume the task. ${messageOf(error)}`;
  return pauseIfActive("crashes", message);
}
