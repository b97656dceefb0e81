import {
  Arg,
  Args,
  Ctx,
  Field,
  Float,
  type Maybe,
  ObjectType,
  Query,
  Resolver,
  Root,
  type SubscribeResolverData,
  Subscription,
} from "type-graphql";
import { DECISION_EVENTS } from "../../domain/audit/events.ts";
import type { Dimension } from "../../domain/log/dimensions.ts";
import type { EventFollower } from "../../projections/events/follow.ts";
import { type EventCriteria, groupEvents, listEvents } from "../../projections/events/queries.ts";
import { groupToolCalls } from "../../projections/tool-calls/queries.ts";
import type { StoredEvent } from "../../runtime/log/event-store.ts";
import { ListArgs, LOG_POSITION, logConnection, positionOf } from "../core/connection.ts";
import type { Context } from "../core/context.ts";
import { enumType, NonNull, Nullable, NullableArg } from "../core/decorators.ts";
import { Needs } from "../core/permissions.ts";
import { subscription } from "../core/subscription.ts";
import { wholeList } from "../core/whole-list.ts";
import { EventConnection, EventType } from "../events/types.ts";
import { callCriteria, EventFilter, eventCriteria, ToolCallFilter } from "../tasks/filters.ts";

declare module "../core/services.ts" {
  interface Services {
    eventFollower: EventFollower;
  }
}

const DimensionEnum = enumType<Dimension>("Dimension", "A property by which events or tool calls are grouped.", {
  AGENT: "The agent.",
  AGENT_VERSION: "The agent's version.",
  MODEL: "The model's name in the config.",
  TOOL: "The tool. When calls are grouped, an undo counts as `undo <tool>`.",
  EFFECT: "The call's effect.",
  TYPE: "An event's type.",
  STATUS: "A call's status, or `UNDONE`.",
  ACTOR: "Who caused an event, or who started a call's task.",
  DAY: "The day, in UTC.",
  TENANT: "The tenant. One that has been erased is `(erased <reference>)`.",
});

@ObjectType("Group", { description: "The totals of the events or tool calls that share a key." })
class GroupType {
  @Field(() => [String], {
    nullable: "items",
    description: "The group's value for each dimension, in the order of `by`.",
  })
  key!: (string | null)[];
  @NonNull(() => Float, "How many events or calls the group has.") count!: number;
  @Nullable(() => Float, "The tokens of the group's model calls and embeddings.") tokens!: number | null;
  @Nullable(() => Float, "The cost of the group's model calls and embeddings.") costUsd!: number | null;
}

type Filter = Maybe<EventFilter>;

async function eventPage(criteria: EventCriteria, list: ListArgs, context: Context) {
  const refs = await listEvents(context.services.readModels, criteria, list.allowStale ?? false);
  return logConnection(context, list, refs, (ref) => context.services.log.storedAt(ref));
}

async function matchingEvents({
  args,
  context,
}: SubscribeResolverData<unknown, { filter: Filter; after?: string | null }, Context>) {
  const { log, eventFollower } = context.services;
  const after = args.after ? positionOf(context, args.after, LOG_POSITION) : await log.head();
  const { subjectRef: _, ...criteria } = await eventCriteria(args.filter, context);
  const subject = args.filter?.subject ?? undefined;
  return subscription(context, eventFollower.prepare({ ...criteria, subject }, after));
}

@Resolver()
export class AuditSearch {
  @Needs("inspect")
  @Query(() => EventConnection, {
    description: "Lists events in the order of the log. An auditor sees all of them, and others see those of tasks.",
  })
  async events(
    @NullableArg("filter", () => EventFilter) filter: Filter,
    @Args(() => ListArgs) list: ListArgs,
    @Ctx() context: Context,
  ) {
    return eventPage(await eventCriteria(filter, context), list, context);
  }

  @Needs("inspect")
  @Query(() => EventConnection, {
    description: "Lists the events that record a decision by a model, a rule or a person.",
  })
  async decisions(
    @NullableArg("filter", () => EventFilter) filter: Filter,
    @Args(() => ListArgs) list: ListArgs,
    @Ctx() context: Context,
  ) {
    const types = DECISION_EVENTS.filter((type) => filter?.type?.includes(type) ?? true);
    return eventPage({ ...(await eventCriteria(filter, context)), types }, list, context);
  }

  @Needs("inspect")
  @Query(() => [GroupType], {
    description: "Totals the count, tokens and cost of events by group, the largest first.",
  })
  async eventGroups(
    @NullableArg("filter", () => EventFilter) filter: Filter,
    @Arg("by", () => [DimensionEnum]) by: Dimension[],
    @Ctx() context: Context,
  ) {
    const criteria = await eventCriteria(filter, context);
    return wholeList(context, (limit) => groupEvents(context.services.readModels, criteria, by, limit));
  }

  @Needs("inspect")
  @Query(() => [GroupType], { description: "Counts tool calls by group, the largest first." })
  async toolCallGroups(
    @NullableArg("filter", () => ToolCallFilter) filter: Maybe<ToolCallFilter>,
    @Arg("by", () => [DimensionEnum]) by: Dimension[],
    @Ctx() context: Context,
  ) {
    const criteria = await callCriteria(filter, context);
    return wholeList(context, (limit) => groupToolCalls(context.services.readModels, criteria, by, limit));
  }

  @Needs("inspect")
  @Subscription(() => EventType, {
    name: "events",
    description:
      "Sends each matching event once and in order, after the `position` given in `after`, or else from now.",
    subscribe: matchingEvents,
  })
  liveEvents(
    @Root() event: StoredEvent,
    @NullableArg("filter", () => EventFilter) _filter: Filter,
    @NullableArg("after", () => String) _after: string,
  ) {
    return event;
  }
}
