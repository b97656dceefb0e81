import { ID, InputType } from "type-graphql";
import { hasPermission } from "../../domain/core/access.ts";
import type { CallStatus } from "../../domain/task/calls.ts";
import type { TaskKind } from "../../domain/task/fork.ts";
import { TASK_KINDS } from "../../domain/task/fork.ts";
import type { EventCriteria } from "../../projections/events/queries.ts";
import type { CallCriteria } from "../../projections/tool-calls/queries.ts";
import type { Context } from "../core/context.ts";
import { jsonArgument } from "../core/limits.ts";
import { DateTimeScalar, JsonScalar, Optional } from "../core/scalars.ts";
import { EffectEnum, ToolCallStatusEnum } from "./call-types.ts";
import { TaskKindEnum } from "./enums.ts";
import { criteriaFor } from "./visibility.ts";

@InputType({ description: "What events and tool calls are both searched by." })
abstract class SharedFilter {
  @Optional(() => String, "Of this agent.") agent?: string | null;
  @Optional(() => String, "Of this version of an agent.") agentVersion?: string | null;
  @Optional(() => String, "Of this model, by its name in the config.") model?: string | null;
  @Optional(() => String, "Of this tool.") tool?: string | null;
  @Optional(() => EffectEnum, "Of a call with this effect.") effect?: string | null;
  @Optional(() => String, "About this subject.") subject?: string | null;
  @Optional(() => JsonScalar, "Of a call whose audit fields contain these, as text or as a number.")
  auditFields?: unknown;
  @Optional(() => String, "With all of these words, in any order and form.") text?: string | null;
  @Optional(() => DateTimeScalar, "At or after this.") since?: Date | null;
  @Optional(() => DateTimeScalar, "Before this.") until?: Date | null;
}

@InputType({ description: "An event must meet every condition that is given." })
export class EventFilter extends SharedFilter {
  @Optional(() => [String], "Of any of these types.") type?: string[] | null;
  @Optional(() => String, "By this actor, or on this person's behalf.") actor?: string | null;
}

@InputType({ description: "A call must meet every condition that is given." })
export class ToolCallFilter extends SharedFilter {
  @Optional(() => [ToolCallStatusEnum], "In any of these.") status?: CallStatus[] | null;
  @Optional(() => ID, "Of this task.") taskId?: string | null;
  @Optional(() => String, "Approved by this person.") approvedBy?: string | null;
  @Optional(() => [TaskKindEnum], "In a task of any of these kinds. Default: all but REHEARSAL.") kind?:
    | TaskKind[]
    | null;
  @Optional(() => String, "In a task that this person started.") actor?: string | null;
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

/** Only an auditor reads past the tasks' streams. */
export async function eventCriteria(filter: EventFilter | null | undefined, context: Context): Promise<EventCriteria> {
  return {
    ...(await sharedCriteria(filter ?? {}, context)),
    types: filter?.type ?? undefined,
    tasksOnly: !hasPermission(context.principal.roles, "audit"),
  };
}

export async function callCriteria(filter: ToolCallFilter | null | undefined, context: Context): Promise<CallCriteria> {
  return {
    ...(await sharedCriteria(filter ?? {}, context)),
    statuses: filter?.status ?? undefined,
    approvedBy: filter?.approvedBy ?? undefined,
    taskId: filter?.taskId ?? undefined,
    kinds: filter?.kind ?? TASK_KINDS.filter((kind) => kind !== "REHEARSAL"),
  };
}
