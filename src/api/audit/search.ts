import type { SubscribeResolverData } from "type-graphql";
import { Arg, Args, Ctx, Field, Float, ObjectType, Query, Resolver, Root, Subscription } from "type-graphql";
import { DECISION_EVENTS } from "../../domain/audit/events.ts";
import { textQuery } from "../../domain/search/words.ts";
import type { Dimension } from "../../projections/engine/groups.ts";
import { mapListing } from "../../projections/engine/listing.ts";
import type { EventCriteria } from "../../projections/events/queries.ts";
import { followEvents, groupEvents, listEvents } from "../../projections/events/queries.ts";
import { groupToolCalls } from "../../projections/tool-calls/queries.ts";
import { pause } from "../../runtime/core/notifier.ts";
import type { StoredEvent } from "../../runtime/log/event-store.ts";
import { connection, ListArgs, LOG_POSITION, positionOf } from "../core/connection.ts";
import type { Context } from "../core/context.ts";
import { Needs } from "../core/permissions.ts";
import { enumType } from "../core/scalars.ts";
import { subscription } from "../core/subscription.ts";
import { wholeList } from "../core/whole-list.ts";
import { EventConnection, EventType } from "../events/types.ts";
import { callCriteria, EventFilter, eventCriteria, ToolCallFilter } from "../tasks/filters.ts";

const DimensionEnum = enumType<Dimension>("Dimension", "What to group by.", {
  AGENT: "The agent.",
  AGENT_VERSION: "Its version.",
  MODEL: "The model's name in the config.",
  TOOL: "The tool. Among calls, an undo counts as `undo <tool>`.",
  EFFECT: "The call's effect.",
  TYPE: "An event's type.",
  STATUS: "A call's status, or `UNDONE`.",
  ACTOR: "Who did it, or who started a call's task.",
  DAY: "The day, in UTC.",
});

@ObjectType("Group", { description: "All that share a key." })
class GroupType {
  @Field(() => [String], { nullable: "items", description: "One value for each dimension." }) key!: (string | null)[];
  @Field(() => Float, { description: "How many there are." }) count!: number;
  @Field(() => Float, { nullable: true, description: "Of the model calls and embeddings among them." }) tokens!:
    | number
    | null;
  @Field(() => Float, { nullable: true, description: "Of the model calls and embeddings among them." }) costUsd!:
    | number
    | null;
}

const FILTER = { nullable: true };
type Filter = EventFilter | null | undefined;

async function eventPage(criteria: EventCriteria, list: ListArgs, context: Context) {
  const refs = await listEvents(context.services.readModels, criteria, list.allowStale ?? false);
  return connection(
    context,
    list,
    LOG_POSITION,
    mapListing(refs, (ref) => context.services.log.storedAt(ref)),
  );
}

async function matchingEvents({
  args,
  context,
}: SubscribeResolverData<unknown, { filter: Filter; after?: string | null }, Context>) {
  const { log, readModels } = context.services;
  const after = args.after ? positionOf(context, args.after, LOG_POSITION) : await log.head();
  const criteria = await eventCriteria(args.filter, context);
  // A text that cannot be searched for is refused now, and not at the next event.
  if (criteria.text !== undefined) textQuery(criteria.text);
  return subscription(context, async function* (signal) {
    // A subject gets its reference with its first event.
    while (criteria.subjectRef === "" && !signal.aborted) {
      await pause(context.services.clock, 500, signal);
      criteria.subjectRef = (await eventCriteria(args.filter, context)).subjectRef;
    }
    for await (const ref of followEvents(readModels, criteria, after, signal)) {
      const stored = await log.unlessDamaged(() => log.storedAt(ref));
      if (stored) yield stored;
    }
  });
}

@Resolver()
export class AuditSearch {
  @Needs("inspect")
  @Query(() => EventConnection, {
    description: "Events in the order of the log: those of tasks, and for an auditor all.",
  })
  async events(
    @Arg("filter", () => EventFilter, FILTER) filter: Filter,
    @Args(() => ListArgs) list: ListArgs,
    @Ctx() context: Context,
  ) {
    return eventPage(await eventCriteria(filter, context), list, context);
  }

  @Needs("inspect")
  @Query(() => EventConnection, {
    description: "The events in which a model chose, a rule found or a person decided something.",
  })
  async decisions(
    @Arg("filter", () => EventFilter, FILTER) filter: Filter,
    @Args(() => ListArgs) list: ListArgs,
    @Ctx() context: Context,
  ) {
    const types = DECISION_EVENTS.filter((type) => filter?.type?.includes(type) ?? true);
    return eventPage({ ...(await eventCriteria(filter, context)), types }, list, context);
  }

  @Needs("inspect")
  @Query(() => [GroupType], {
    description: "Counts, tokens and cost of events by group, the largest first.",
  })
  async eventGroups(
    @Arg("filter", () => EventFilter, FILTER) filter: Filter,
    @Arg("by", () => [DimensionEnum]) by: Dimension[],
    @Ctx() context: Context,
  ) {
    const criteria = await eventCriteria(filter, context);
    return wholeList(context, (limit) => groupEvents(context.services.readModels, criteria, by, limit));
  }

  @Needs("inspect")
  @Query(() => [GroupType], { description: "Counts of tool calls by group, the largest first." })
  async toolCallGroups(
    @Arg("filter", () => ToolCallFilter, FILTER) filter: ToolCallFilter | null | undefined,
    @Arg("by", () => [DimensionEnum]) by: Dimension[],
    @Ctx() context: Context,
  ) {
    const criteria = await callCriteria(filter, context);
    return wholeList(context, (limit) => groupToolCalls(context.services.readModels, criteria, by, limit));
  }

  @Needs("inspect")
  @Subscription(() => EventType, {
    name: "events",
    description: "Each matching event after that `position`, or from now, once and in order.",
    subscribe: matchingEvents,
  })
  liveEvents(
    @Root() event: StoredEvent,
    @Arg("filter", () => EventFilter, FILTER) _filter: Filter,
    @Arg("after", () => String, FILTER) _after: string,
  ) {
    return event;
  }
}
