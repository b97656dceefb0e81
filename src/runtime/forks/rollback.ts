import { asUuid, sha256 } from "../../domain/core/digest.ts";
import { indentedList, singleLine } from "../../domain/core/text.ts";
import { recordRollbackFork, rollbackTask } from "../../domain/forks/commands.ts";
import { forkId } from "../../domain/log/streams.ts";
import type { ScheduledAction } from "../../domain/task/policy.ts";
import type { Task } from "../../domain/task/task.ts";
import { isUndone } from "../../domain/task/undo.ts";
import type { StarterDeps } from "../agent/starter.ts";
import { livingOwner } from "../log/owners.ts";
import { actorFor, type Caller } from "../task/caller.ts";
import type { TaskReader } from "../task/reader.ts";
import type { TaskCall } from "../task/timeline.ts";
import { planJob } from "../worker/jobs.ts";
import type { UnitOfWork } from "../worker/unit-of-work.ts";
import { createFork, forkPoint } from "./forker.ts";

export function planRollbackFork(unit: UnitOfWork, action: ScheduledAction, deps: StarterDeps): void {
  const { task } = unit;
  planJob(unit, action, async (_abort, report) => {
    const { revision = 0, fork = "", by = task.startedBy } = task.undo.rollback ?? {};
    const left = (await deps.reader.sideEffects(task)).filter((sideEffect) => !isUndone(sideEffect)).reverse();
    const kept = left.map(({ call }) => call);
    const heading = "The task was rolled back to here. These later calls could not be undone, so do not repeat them:";
    const note = await noteOn(deps.reader, task, kept, heading);
    const isErased = await deps.log.isErased(task);
    if (!isErased && !(await deps.reader.find(fork)))
      await createFork(deps, { id: "perdure:rollback", onBehalfOf: by }, fork, {
        taskId: task.id,
        revision,
        tools: "LIVE",
        note,
        kept,
        outcomesAreKnown: true,
      });
    report(recordRollbackFork());
  });
}

/** Tells a fork's model of the calls that its parent made later, if there are any. */
export async function noteOn(
  reader: TaskReader,
  task: Task,
  calls: TaskCall[],
  heading: string,
): Promise<string | undefined> {
  const lineOf = async (call: TaskCall) =>
    `${call.tool} ${singleLine(JSON.stringify((await reader.argumentsOf(task.id, call)) ?? null), 300)}`;
  return calls.length > 0 ? heading + indentedList(await Promise.all(calls.map(lineOf)), 4000) : undefined;
}

export async function rollBack(deps: StarterDeps, caller: Caller, id: string, wanted: number): Promise<Task> {
  return deps.dispatcher.execute(id, async (task) => {
    const revision = await forkPoint(deps, task, wanted);
    const command = rollbackTask(revision, forkId(asUuid(sha256(JSON.stringify(["rollback", id, revision])))));
    return { command, actor: actorFor(caller, await livingOwner(deps.log, task)) };
  });
}
