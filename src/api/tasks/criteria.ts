import { badInput } from "../../domain/core/errors.ts";
import type { TaskCriteria } from "../../domain/summary/task-summary.ts";
import { CAUSES } from "../../domain/task/events.ts";
import type { Context } from "../core/context.ts";
import { requirePermission } from "../core/permissions.ts";
import type { TaskFilter } from "./inputs.ts";

/** Stands for a subject that the keyring does not know. No task has this reference. */
export const UNKNOWN_SUBJECT = "";

export async function criteriaFor(context: Context, filter: TaskFilter | null = null): Promise<TaskCriteria> {
  const [hasFailedCalls, failedTool] = [filter?.hasFailedCalls ?? undefined, filter?.failedTool ?? undefined];
  if (hasFailedCalls !== undefined || failedTool !== undefined)
    requirePermission(context, "inspect", "A filter on failed calls");
  const [agentVersion, cause] = [filter?.agentVersion ?? undefined, filter?.cause ?? undefined];
  if (agentVersion !== undefined || cause !== undefined)
    requirePermission(context, "inspect", "A filter on versions or causes");
  if (cause !== undefined && !CAUSES.includes(cause)) throw badInput(`"cause" is one of: ${CAUSES.join(", ")}.`);
  const subject = filter?.subject ?? undefined;
  const known = subject === undefined ? undefined : await context.services.keyring.byName(subject);
  return {
    agents: typeof filter?.agent === "string" ? [filter.agent] : undefined,
    agentVersion,
    statuses: filter?.status ?? undefined,
    subjectRef: subject === undefined ? undefined : (known?.ref ?? UNKNOWN_SUBJECT),
    trigger: filter?.trigger ?? undefined,
    kinds: filter?.kind ?? undefined,
    forkOf: filter?.forkOf ?? undefined,
    waitingFor: filter?.waitingFor ?? undefined,
    asking: filter?.asking ?? undefined,
    pausedItself: filter?.pausedItself ?? undefined,
    cause,
    retried: filter?.retried ?? undefined,
    hasFailedCalls,
    failedTool,
    since: filter?.since?.getTime(),
    until: filter?.until?.getTime(),
    updatedSince: filter?.updatedSince?.getTime(),
    updatedUntil: filter?.updatedUntil?.getTime(),
  };
}
