import { PerdureError } from "../../domain/core/errors.ts";
import { CorruptLogError } from "../../domain/log/envelope.ts";
import { taskStream } from "../../domain/log/streams.ts";
import { matches, summarize, type TaskCriteria, type TaskSummary } from "../../domain/summary/task-summary.ts";
import { noSuchTask } from "../../runtime/task/folding.ts";
import type { Context } from "../core/context.ts";
import { requirePermission } from "../core/permissions.ts";
import type { TaskFilter } from "./inputs.ts";

/** Stands for a subject that the keyring does not know. No task has this reference. */
export const UNKNOWN_SUBJECT = "";

/** Narrows a filter to the tasks that the caller may see. */
export async function criteriaFor(context: Context, filter: TaskFilter | null = null): Promise<TaskCriteria> {
  const { principal, services } = context;
  const [hasFailedCalls, failedTool] = [filter?.hasFailedCalls ?? undefined, filter?.failedTool ?? undefined];
  if (hasFailedCalls !== undefined || failedTool !== undefined)
    requirePermission(context, "inspect", "A filter on failed calls");
  const subject = filter?.subject ?? principal.subject;
  const agents = typeof filter?.agent === "string" ? [filter.agent] : principal.agents;
  const isForeign = principal.subject !== undefined && subject !== principal.subject;
  const known = subject === undefined || isForeign ? undefined : await services.keyring.byName(subject);
  return {
    agents: agents?.filter((agent) => principal.agents?.includes(agent) ?? true),
    statuses: filter?.status ?? undefined,
    subjectRef: subject === undefined ? undefined : (known?.ref ?? UNKNOWN_SUBJECT),
    trigger: filter?.trigger ?? undefined,
    // An end user must not see dry runs or other internal work on their tasks.
    kinds: principal.subject === undefined ? (filter?.kind ?? undefined) : ["REAL"],
    forkOf: filter?.forkOf ?? undefined,
    waitingFor: filter?.waitingFor ?? undefined,
    asking: filter?.asking ?? undefined,
    pausedItself: filter?.pausedItself ?? undefined,
    hasFailedCalls,
    failedTool,
    since: filter?.since?.getTime(),
    until: filter?.until?.getTime(),
  };
}

/** Returns undefined for a task that the caller may not see, as if it did not exist. */
export async function visibleTask(context: Context, id: string, upTo?: number): Promise<TaskSummary | undefined> {
  const task = await context.services.reader.find(id, upTo).catch(async (error) => {
    if (error instanceof CorruptLogError && (await belongsToAnother(context, id, error))) return undefined;
    throw error;
  });
  const summary = task && summarize(task);
  return summary && matches(summary, await criteriaFor(context)) ? summary : undefined;
}

/** A damaged task's subject cannot be read from its stream, so it comes from the record of the damage. */
async function belongsToAnother(
  { principal, services }: Context,
  id: string,
  damage: CorruptLogError,
): Promise<boolean> {
  if (principal.subject === undefined) return false;
  await services.log.report(damage, taskStream(id));
  const known = await services.keyring.byName(principal.subject);
  const own = known ? await services.readModels.damaged.list(known.ref) : [];
  return !own.some(({ stream }) => stream === taskStream(id));
}

export async function requireVisible(context: Context, id: string): Promise<void> {
  if (!(await visibleTask(context, id))) throw noSuchTask(id);
}

/**
 * Returns the subject of a new task. A `user` may start tasks only for itself, with the agents that its token lists.
 */
export function subjectFor({ principal }: Context, agent: string, wanted: string | null): string | null {
  if (principal.subject === undefined) return wanted;
  if (!principal.agents?.includes(agent)) {
    throw new PerdureError("FORBIDDEN", `This token may use only these agents: ${principal.agents?.join(", ")}.`);
  }
  if ((wanted ?? principal.subject) !== principal.subject) {
    throw new PerdureError("FORBIDDEN", "This token may start tasks only for its own subject.");
  }
  return principal.subject;
}
