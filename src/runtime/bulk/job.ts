import { handled, recordOutcomes, type TaskOutcome } from "../../domain/bulk/bulk-action.ts";
import { chunksOf } from "../../domain/core/lists.ts";
import { RunningJobs } from "../cluster/running-jobs.ts";
import { type Job, SCHEDULER, TICK_MS } from "../cluster/scheduler.ts";
import { pause } from "../core/notifier.ts";
import type { BulkActions, BulkViews } from "./bulk-actions.ts";
import { applyChange, type BulkChange, type BulkDeps, failure, type Selected } from "./changes.ts";

type Scoped = BulkDeps & { bulkActions: BulkActions };

const ACTIONS_AT_ONCE = 8;
const TASKS_AT_ONCE = 20;
/** Progress is stored after this many tasks. They are also the most that a crash leaves uncounted. */
export const BATCH_TASKS = 100;
/** How often a task is tried while the log answers and something else that the task needs does not. */
const ATTEMPTS = 3;
const RETRY_MS = 250;

/** Carries out the bulk actions of all tenants, each with the services of the scope that it was started in. */
export function bulkJob(deps: BulkDeps, views: BulkViews, servicesFor: (tenantRef: string | null) => Scoped): Job {
  const runningJobs = new RunningJobs(deps);
  return {
    name: "carry out bulk actions",
    everyMs: 2 * TICK_MS,
    overlaps: true,
    async run(stopping) {
      const unfinished = await views.unfinished(ACTIONS_AT_ONCE);
      await Promise.all(
        unfinished.map(({ id, tenantRef }) =>
          runningJobs.run(`bulk action ${id}`, () => carryOut(servicesFor(tenantRef), id, stopping)),
        ),
      );
    },
  };
}

export async function carryOut(deps: Scoped, id: string, stopping: AbortSignal): Promise<void> {
  const { bulkActions, log } = deps;
  let action = await bulkActions.require(id);
  if (action.endedAt !== null) return;
  const [start, selection] = [await bulkActions.startEvent(id), await bulkActions.selection(id)];
  const { kind, budget, actor, ownerRef } = action;
  const { reason = null, stage = null } = start.content ?? {};
  const command = { kind, budget, reason, stage, caller: { actor } };
  while (action.endedAt === null && !stopping.aborted) {
    const from = handled(action);
    const isStopped = action.status === "STOPPING" || !selection || (await log.isErased({ subjectRef: ownerRef }));
    const change = isStopped ? null : { ...command, criteria: selection.criteria };
    const outcomes = await changeAll(deps, change, start.id, selection?.tasks.slice(from, from + BATCH_TASKS) ?? []);
    // A stopped action still looks at its next batch, since a crash may have left changes in it uncounted.
    const counted = change ? outcomes : outcomes.filter(({ outcome }) => outcome === "CHANGED");
    action = await bulkActions.change(id, SCHEDULER, (now) => recordOutcomes(now, from, counted, isStopped));
  }
}

async function changeAll(deps: Scoped, change: BulkChange | null, cause: string, batch: Selected[]) {
  const changeOne = async (task: Selected, attempt = 1): Promise<TaskOutcome> => {
    try {
      return await applyChange(deps, change, cause, task);
    } catch (error) {
      // If the log itself is away, this throws, and a later round does the batch again.
      await deps.log.head();
      if (attempt === ATTEMPTS) return failure(deps, task[0], error);
      await pause(deps.clock, RETRY_MS * attempt);
      return changeOne(task, attempt + 1);
    }
  };
  const outcomes: TaskOutcome[] = [];
  for (const some of chunksOf(batch, TASKS_AT_ONCE))
    outcomes.push(...(await Promise.all(some.map((task) => changeOne(task)))));
  return outcomes;
}
