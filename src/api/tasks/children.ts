import { taskStream } from "../../domain/log/streams.ts";
import { summarize, type TaskSummary } from "../../domain/summary/task-summary.ts";
import { requestedChildren } from "../../runtime/delegation/children.ts";
import type { Range } from "../../runtime/task/timeline.ts";
import type { Context } from "../core/context.ts";
import type { Services } from "../core/services.ts";

/** Returns the children that were requested in that range. Those that are damaged or disposed of are left out. */
export async function childrenOf({ reader, log }: Services, task: TaskSummary, { beyond, limit, backward }: Range) {
  const children: (TaskSummary & { requestRevision: number })[] = [];
  for (let from = beyond; task.childCount > 0 && children.length < limit; ) {
    const wanted = limit - children.length;
    const requested = await requestedChildren(reader, task, { beyond: from, limit: wanted, backward });
    const found = await Promise.all(
      requested.map(({ child, revision }) =>
        log.unlessDamaged(async () => ({ id: child, child: await reader.find(child), requestRevision: revision })),
      ),
    );
    for (const { id, child, requestRevision } of found.filter((each) => each !== undefined)) {
      // A child that does not exist yet ends the page, so that no cursor skips it.
      if (!child && !backward && !(await log.retirementOf(taskStream(id)))) return children;
      if (child) children.push({ ...summarize(child), requestRevision });
    }
    if (requested.length < wanted) break;
    from = requested.at(-1)?.revision ?? from;
  }
  return children;
}

/** Says why the task cannot continue, if it waits for a child whose stream is damaged. */
export async function waitForDamagedChild(context: Context, task: TaskSummary): Promise<string | undefined> {
  if (!task.waitingFor.includes("CHILDREN")) return undefined;
  const damaged = new Set((await context.services.readModels.damaged.names()).map(({ stream }) => stream));
  if (damaged.size === 0) return undefined;
  const { children } = (await context.stateOf(task)).delegation;
  const found = children.find(({ child }) => damaged.has(taskStream(child)));
  return (
    found && `It waits for its child ${found.child}, which is damaged. Repair that and rebuild, or cancel this task.`
  );
}
