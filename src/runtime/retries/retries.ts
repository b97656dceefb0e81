import { hasCode } from "../../domain/core/errors.ts";
import { keepsShape } from "../../domain/forks/commands.ts";
import { taskStream } from "../../domain/log/streams.ts";
import { canRetry, recordRetryFork, requestRetry } from "../../domain/retries/commands.ts";
import { AT_START, evolveForAgent, evolveForWorkflow, revisionOf } from "../../domain/retries/retry-point.ts";
import { wasGivenUp } from "../../domain/task/calls.ts";
import { baseOf, type Command, type Task } from "../../domain/task/task.ts";
import { isUndone, orderOf } from "../../domain/task/undo.ts";
import type { StarterDeps } from "../agent/starter.ts";
import { deployedVersion } from "../deploys/upgrades.ts";
import { createFork, forkPoint } from "../forks/forker.ts";
import { noteOn } from "../forks/rollback.ts";
import { livingOwner } from "../log/owners.ts";
import { actorFor, type Caller } from "../task/caller.ts";
import { noSuchTask } from "../task/folding.ts";
import type { RunFeature, WorkerFeature } from "../worker/feature.ts";
import { planJob } from "../worker/jobs.ts";

/** Retries a failed task, unless that has been done, and gives the fork in which it goes on. */
export async function retry(deps: StarterDeps, caller: Caller, id: string): Promise<Task> {
  const failed = await deps.dispatcher.execute(id, async (task) => ({
    command: await retryCommand(deps, task),
    actor: actorFor(caller, await livingOwner(deps.log, task)),
  }));
  if (!failed.retry) throw noSuchTask(id);
  await ensureFork(deps, failed);
  return deps.reader.require(failed.retry.fork);
}

/** Reads the task's history, to decide where its retry begins. For a dry run, it does not log a new version. */
export async function retryCommand(deps: StarterDeps, task: Task, isDryRun = false): Promise<Command> {
  if (!canRetry(task)) return requestRetry();
  const newer = await newerVersion(deps, task);
  const agentVersion = newer && (isDryRun ? newer.version : await deps.versions.register(newer.definition));
  return requestRetry({ revision: await retryPoint(deps, task), ...(agentVersion && { agentVersion }) });
}

async function retryPoint(deps: StarterDeps, task: Task): Promise<number> {
  const { reader, log } = deps;
  // A retry must not count on a call that has been undone.
  const undone = task.undo.round > 0 ? (await reader.sideEffects(task)).filter(isUndone) : [];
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

/** The deployed version, which may have mended the failure, if the task's state fits it. A workflow takes that by itself. */
async function newerVersion({ deployment, versions }: StarterDeps, task: Task) {
  const own = await versions.get(task.agentVersion);
  const deployed = task.workflow ? undefined : deployedVersion(deployment(), task, own);
  if (!deployed || deployed.definition.workflow || deployed.version === task.agentVersion) return undefined;
  return keepsShape(task, own, deployed.definition) ? deployed : undefined;
}

/** The caller and a worker may both get here. The fork's id is in the log, so one of them creates it. */
async function ensureFork(deps: StarterDeps, task: Task): Promise<void> {
  const { reader, log } = deps;
  if (task.retry?.forked !== false || (await log.isErased(task))) return;
  const { fork, revision, agentVersion } = task.retry;
  const exists = async () => (await log.has(taskStream(fork))) || (await log.retirementOf(taskStream(fork)));
  if (await exists()) return;
  const later = (await reader.sideEffects(task))
    .filter((sideEffect) => !isUndone(sideEffect) && orderOf(sideEffect.call) >= (revision + 1) * 1000)
    .map(({ call }) => call)
    .reverse();
  const kept = later.filter(({ status }) => status === "SUCCEEDED");
  const heading = "The task is being retried from here. These later calls were made, so do not repeat them:";
  // For approvals, the retry counts as started by whoever started the task.
  await createFork(deps, { id: "perdure:retry", onBehalfOf: task.startedBy }, fork, {
    taskId: task.id,
    revision,
    tools: "LIVE",
    agentVersion,
    note: await noteOn(reader, task, kept, heading),
    kept,
    outcomesAreKnown: !task.calls.some((call) => wasGivenUp(call) || call.contradicted),
    retry: true,
  }).catch(async (error) => {
    if (!hasCode(error, "CONFLICT") || !(await exists())) throw error;
  });
}

export function retriesWorker(deps: StarterDeps): WorkerFeature {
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
