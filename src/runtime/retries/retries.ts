import { hasCode, PerdureError } from "../../domain/core/errors.ts";
import { taskStream } from "../../domain/log/streams.ts";
import {
  canRetry,
  recordRetryFork,
  refusalOfRetry,
  requestRetry,
  whyNeverRetried,
} from "../../domain/retries/commands.ts";
import { AT_START, evolveForAgent, evolveForWorkflow, revisionOf } from "../../domain/retries/retry-point.ts";
import { wasGivenUp } from "../../domain/task/calls.ts";
import { baseOf, type Command, type Task } from "../../domain/task/task.ts";
import { trialOf } from "../../domain/task/trial.ts";
import { isUndone, orderOf, type SideEffect } from "../../domain/task/undo.ts";
import type { StarterDeps } from "../agent/starter.ts";
import type { Upgrades } from "../deploys/upgrades.ts";
import { createFork, forkPoint } from "../forks/forker.ts";
import { noteOn } from "../forks/rollback.ts";
import { livingOwner } from "../log/owners.ts";
import { actorFor, type Caller } from "../task/caller.ts";
import { noSuchTask } from "../task/folding.ts";
import type { RunFeature, WorkerFeature } from "../worker/feature.ts";
import { planJob } from "../worker/jobs.ts";

export interface RetryDeps extends StarterDeps {
  upgrades: Upgrades;
  /** The id of a fork of the task whose tools really run, if there is one. */
  liveForkOf(taskId: string): Promise<string | undefined>;
}

/** Retries a failed task, unless that has been done, and gives the fork in which it goes on. */
export async function retry(deps: RetryDeps, caller: Caller, id: string): Promise<Task> {
  const failed = await deps.dispatcher.execute(id, async (task) => {
    const command = await retryCommand(deps, task);
    if (typeof command === "string") throw refusalOfRetry(task, command);
    return { command, actor: actorFor(caller, await livingOwner(deps.log, task)) };
  });
  if (!failed.retry) throw noSuchTask(id);
  await ensureFork(deps, failed);
  return deps.reader.require(failed.retry.fork);
}

/** Reads the task's history, to decide where its retry begins. A text says why the task can never be retried. */
export async function retryCommand(deps: RetryDeps, task: Task): Promise<Command | string> {
  const never = whyNeverRetried(task);
  if (never || !canRetry(task)) return never ?? requestRetry();
  // The two would make the same calls, and neither would know of the other's.
  const fork = await deps.liveForkOf(task.id);
  if (fork) return `has gone on as the live fork ${fork} already`;
  const revision = await retryPoint(deps, task);
  for await (const _denial of deps.reader.timeline.ofTypes(task, ["ToolCallDenied"], revision + 1))
    return `would have to go back to before a person denied one of its calls. Fork it at revision ${revision} instead`;
  return requestRetry({ revision });
}

/** A child's result cannot be counted on once it has been asked to undo, even if only some of its calls could be undone. */
const wasTakenBack = (sideEffect: SideEffect) =>
  isUndone(sideEffect) || (sideEffect.delegated && sideEffect.undo !== undefined);

async function retryPoint(deps: StarterDeps, task: Task): Promise<number> {
  const { reader, log } = deps;
  const undone = task.undo.round > 0 ? (await reader.sideEffects(task)).filter(wasTakenBack) : [];
  const upTo = undone.reduce((first, { call }) => Math.min(first, call.requestRevision - 1), task.revision);
  const evolve = task.workflow ? evolveForWorkflow : evolveForAgent;
  let point = AT_START;
  for await (const { event, calls } of reader.timeline.scan({ id: task.id, revision: upTo }, 0)) {
    if (event.type === "TaskFailed") break;
    point = evolve(point, event, calls, log.traitsOf(event.type));
  }
  // Before its own first event, a fork would lose what it changed.
  return forkPoint(deps, task, Math.max(revisionOf(point), baseOf(task) ?? 0));
}

/** The retry counts on what the task has done, so that must stand while the retry, or a retry of that, goes on. */
export async function requireNoOpenRetry({ reader }: Pick<RetryDeps, "reader">, id: string): Promise<void> {
  for (let task = await reader.find(id); task?.retry; ) {
    const { fork, forked } = task.retry;
    task = await reader.find(fork);
    if (task ? !task.lifecycle.ending : !forked)
      throw new PerdureError("CONFLICT", `Cannot undo task ${id} while it goes on as ${fork}. Undo that first.`);
  }
}

/** The deployed version may have mended the failure. A retry that cannot be upgraded keeps its own, like any open task. */
async function upgradeIfPossible({ upgrades }: RetryDeps, fork: Task): Promise<Command> {
  const upgrade = await upgrades.prepare(fork);
  return (task, moment) => (trialOf(upgrade, task, moment).changes ? upgrade(task, moment) : []);
}

/** The caller and a worker may both get here. The fork's id is in the log, so one of them creates it. */
async function ensureFork(deps: RetryDeps, task: Task): Promise<void> {
  const { reader, log } = deps;
  if (task.retry?.forked !== false || (await log.isErased(task))) return;
  const { fork, revision } = task.retry;
  const exists = async () => (await log.has(taskStream(fork))) || (await log.retirementOf(taskStream(fork)));
  if (await exists()) return;
  const later = (await reader.sideEffects(task))
    .filter((sideEffect) => !wasTakenBack(sideEffect) && orderOf(sideEffect.call) >= (revision + 1) * 1000)
    .map(({ call }) => call)
    .reverse();
  const kept = later.filter(({ status }) => status === "SUCCEEDED");
  const heading = "The task is being retried from here. These later calls were made, so do not repeat them:";
  // For approvals, the retry counts as started by whoever started the task.
  await createFork(deps, { id: "perdure:retry", onBehalfOf: task.startedBy }, fork, {
    taskId: task.id,
    revision,
    tools: "LIVE",
    lastCommand: (forked) => upgradeIfPossible(deps, forked),
    note: await noteOn(reader, task, kept, heading),
    kept,
    outcomesAreKnown: !task.calls.some((call) => wasGivenUp(call) || call.contradicted),
    retry: true,
  }).catch(async (error) => {
    if (!hasCode(error, "CONFLICT") || !(await exists())) throw error;
  });
}

export function retriesWorker(deps: RetryDeps): WorkerFeature {
  const feature: RunFeature = {
    handlers: {
      forkRetry(unit, action) {
        const { task } = unit;
        planJob(unit, action, async (_abort, report) => {
          await ensureFork(deps, task);
          report(recordRetryFork());
        });
      },
    },
  };
  return { joinRun: () => feature };
}
