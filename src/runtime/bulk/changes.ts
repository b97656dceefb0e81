import type { BulkKind, TaskOutcome, Unchanged } from "../../domain/bulk/bulk-action.ts";
import { type BulkCommand, raiseLowerLimits } from "../../domain/bulk/request.ts";
import { hasCode, PerdureError } from "../../domain/core/errors.ts";
import { truncate } from "../../domain/core/text.ts";
import { whyNeverUpgraded } from "../../domain/deploys/upgrade.ts";
import { CorruptLogError, decodeHeader } from "../../domain/log/envelope.ts";
import { taskStream } from "../../domain/log/streams.ts";
import { matches, summarize, type TaskCriteria } from "../../domain/summary/task-summary.ts";
import { cancelTask, pauseTask, resumeTask } from "../../domain/task/lifecycle.ts";
import { statusOf } from "../../domain/task/status.ts";
import { type Command, decide, type Task } from "../../domain/task/task.ts";
import { SCHEDULER } from "../cluster/scheduler.ts";
import type { Logger } from "../core/logger.ts";
import { type RetryDeps, retryCommand } from "../retries/retries.ts";
import { actorFor, type Caller } from "../task/caller.ts";

export interface BulkDeps extends RetryDeps {
  logger: Logger;
}

/** What a bulk action does to a task, for whom, and to which tasks. */
export interface BulkChange extends BulkCommand {
  caller: Caller;
  criteria: TaskCriteria;
}

/** A task, and the revision at which it was selected. */
export type Selected = [taskId: string, revision: number];

const MESSAGE_MAX_BYTES = 500;

/** For a dry run, making the command stores nothing either. A text says why the command is not for such a task. */
type CommandFor = (
  deps: BulkDeps,
  task: Task,
  change: BulkCommand,
  isDryRun: boolean,
) => Command | string | Promise<Command | string>;

const COMMANDS: Record<BulkKind, CommandFor> = {
  RESUME: () => resumeTask(),
  PAUSE: () => pauseTask(),
  CANCEL: (_deps, _task, { reason }) => cancelTask(reason),
  async RAISE_BUDGET({ versions }, task, { budget }) {
    const { models } = await versions.get(task.agentVersion);
    return raiseLowerLimits(
      budget,
      models.every(({ price }) => price),
    );
  },
  UPGRADE({ upgrades }, task, { stage }, isDryRun) {
    const never = !task.lifecycle.ending && whyNeverUpgraded(task);
    if (never) return `It is not upgraded, since ${never}.`;
    const options = { stage: stage ?? undefined, quotesErrors: false };
    return isDryRun ? upgrades.commandFor(task, options) : upgrades.prepare(task, options);
  },
  async RETRY(deps, task) {
    const command = await retryCommand(deps, task);
    return typeof command === "string" ? `It ${command}.` : command;
  },
};

const changed = (taskId: string): TaskOutcome => ({ taskId, outcome: "CHANGED", message: null });
const skipped = (taskId: string, message: string): Unchanged => ({ taskId, outcome: "SKIPPED", message });

/** Decides the command on the task as it is now. Someone may have dealt with it since it was selected. */
async function decideOn(deps: BulkDeps, task: Task, change: BulkChange, isDryRun: boolean) {
  const actor = actorFor(change.caller, await deps.log.ownerOf(task));
  if (!matches(summarize(task), change.criteria)) {
    const outcome = skipped(task.id, `It no longer matches the filter, and is ${statusOf(task)}.`);
    return { actor, events: [], outcome };
  }
  const command = await COMMANDS[change.kind](deps, task, change, isDryRun);
  const events = typeof command === "string" ? [] : command(task, { now: deps.clock.now(), actor });
  if (events.length > 0) return { actor, events, outcome: changed(task.id) };
  const why = typeof command === "string" ? command : "It needs no change.";
  return { actor, events, outcome: skipped(task.id, statusOf(task) === "PAUSED" ? `${why} It stays paused.` : why) };
}

/** What the change would do to the task. It stores nothing. */
export async function tryChange(deps: BulkDeps, change: BulkChange, taskId: string): Promise<TaskOutcome> {
  try {
    const task = await deps.reader.require(taskId);
    const { actor, events, outcome } = await decideOn(deps, task, change, true);
    decide(task, () => events, { now: deps.clock.now(), actor });
    return outcome;
  } catch (error) {
    return failure(deps, taskId, error);
  }
}

/**
 * Changes the task, unless this action has done so before. Its events name the action's start as their `cause`, and
 * that is looked for at the revision which the append expects, so no crash or second process makes it happen twice.
 * With no `change`, it only looks. It throws if something is unavailable, and any other error is the task's outcome.
 */
export async function applyChange(
  deps: BulkDeps,
  change: BulkChange | null,
  cause: string,
  [taskId, selectedAt]: Selected,
): Promise<TaskOutcome> {
  let outcome = changed(taskId);
  try {
    await deps.dispatcher.execute(taskId, async (task) => {
      const isDone = await hasEventCausedBy(deps, task, selectedAt, cause);
      const decided = change && !isDone ? await decideOn(deps, task, change, false) : undefined;
      outcome = decided?.outcome ?? (isDone ? changed(taskId) : skipped(taskId, "The action was stopped."));
      return { command: () => decided?.events ?? [], actor: decided?.actor ?? SCHEDULER, cause };
    });
    return outcome;
  } catch (error) {
    if (hasCode(error, "UNAVAILABLE")) throw error;
    return failure(deps, taskId, error);
  }
}

async function hasEventCausedBy({ log }: BulkDeps, task: Task, after: number, cause: string): Promise<boolean> {
  if (task.revision <= after) return false;
  for await (const page of log.pages(taskStream(task.id), after + 1, task.revision))
    if (page.some((stored) => decodeHeader(stored).causationId === cause)) return true;
  return false;
}

/** An unexpected error may quote a task's text, which must not outlive its erasure in the action's stream. */
export function failure({ logger }: BulkDeps, taskId: string, err: unknown): Unchanged {
  const isExpected = err instanceof PerdureError || err instanceof CorruptLogError;
  if (!isExpected) logger.error({ taskId, err }, "A bulk action could not change a task");
  const message = isExpected ? truncate(err.message, MESSAGE_MAX_BYTES) : "The server failed. Its log has the cause.";
  return { taskId, outcome: "FAILED", message };
}
