import { ID, InputType } from "type-graphql";
import { hasPermission } from "../../domain/core/access.ts";
import type { CallStatus } from "../../domain/task/calls.ts";
import { TASK_KINDS, type TaskKind } from "../../domain/task/fork.ts";
import type { EventCriteria } from "../../projections/events/queries.ts";
import type { CallCriteria } from "../../projections/tool-calls/queries.ts";
import type { Context } from "../core/context.ts";
import { Nullable } from "../core/decorators.ts";
import { jsonArgument } from "../core/limits.ts";
import { requirePermission } from "../core/permissions.ts";
import { DateTimeScalar, JsonScalar } from "../core/scalars.ts";
import { TenantField } from "../core/tenancy.ts";
import { EffectEnum, ToolCallStatusEnum } from "./call-types.ts";
import { criteriaFor } from "./criteria.ts";
import { TaskKindEnum } from "./enums.ts";

@InputType({ description: "What events and tool calls are both searched by." })
abstract class SharedFilter {
  @TenantField() tenant?: string | null;
  @Nullable(() => String, "Matches this agent.") agent?: string | null;
  @Nullable(() => String, "Matches this version of an agent.") agentVersion?: string | null;
  @Nullable(() => String, "Matches this model, by its name in the config.") model?: string | null;
  @Nullable(() => String, "Matches this tool.") tool?: string | null;
  @Nullable(() => EffectEnum, "Matches calls with this effect.") effect?: string | null;
  @Nullable(() => String, "Matches this subject.") subject?: string | null;
  @Nullable(() => JsonScalar, "Matches calls whose audit fields contain these, as text or as a number.")
  auditFields?: unknown;
  @Nullable(() => String, "Matches text with all of these words, in any order and form.") text?: string | null;
  @Nullable(() => DateTimeScalar, "Matches what happened at or after this time.") since?: Date | null;
  @Nullable(() => DateTimeScalar, "Matches what happened before this time.") until?: Date | null;
}

@InputType({ description: "An event must meet every condition that is given." })
export class EventFilter extends SharedFilter {
  @Nullable(() => [String], "Matches any of these event types.") type?: string[] | null;
  @Nullable(() => String, "Matches events by this actor, or on this person's behalf.") actor?: string | null;
}

@InputType({ description: "A call must meet every condition that is given." })
export class ToolCallFilter extends SharedFilter {
  @Nullable(() => [ToolCallStatusEnum], "Matches any of these statuses.") status?: CallStatus[] | null;
  @Nullable(() => ID, "Matches the calls of this task.") taskId?: string | null;
  @Nullable(() => String, "Matches the calls that this person approved.") approvedBy?: string | null;
  @Nullable(() => [TaskKindEnum], "Matches calls in tasks of these kinds. Default: all but REHEARSAL.")
  kind?: TaskKind[] | null;
  @Nullable(() => String, "Matches calls in tasks that this person started.") actor?: string | null;
}

async function sharedCriteria(filter: SharedFilter & { actor?: string | null }, context: Context) {
  const { agent, agentVersion, model, tool, actor, text } = filter;
  const given = { agent, agentVersion, model, tool, actor, text, effect: filter.effect?.toLowerCase() };
  return {
    ...(Object.fromEntries(Object.entries(given).filter(([, value]) => typeof value === "string")) as Partial<
      Record<keyof typeof given, string>
    >),
    subjectRef: (await criteriaFor(context, { subject: filter.subject })).subjectRef,
    auditFields: jsonArgument("auditFields", filter.auditFields, context.services.limits),
    since: filter.since?.getTime(),
    until: filter.until?.getTime(),
  };
}

/** Only an auditor may read streams other than those of tasks. */
export async function eventCriteria(filter: EventFilter | null | undefined, context: Context): Promise<EventCriteria> {
  return {
    ...(await sharedCriteria(filter ?? {}, context)),
    types: filter?.type ?? undefined,
    tasksOnly: !hasPermission(context.principal.roles, "audit"),
  };
}

export async function callCriteria(filter: ToolCallFilter | null | undefined, context: Context): Promise<CallCriteria> {
  const { approvedBy, actor, model, agentVersion } = filter ?? {};
  if (approvedBy ?? actor ?? model ?? agentVersion)
    requirePermission(context, "inspect", "A filter on people, models or versions");
  return {
    ...(await sharedCriteria(filter ?? {}, context)),
    statuses: filter?.status ?? undefined,
    approvedBy: filter?.approvedBy ?? undefined,
    taskId: filter?.taskId ?? undefined,
    kinds: filter?.kind ?? TASK_KINDS.filter((kind) => kind !== "REHEARSAL"),
  };
}
