import {
  Arg,
  Args,
  Ctx,
  Field,
  FieldResolver,
  ID,
  InputType,
  Mutation,
  ObjectType,
  Query,
  Resolver,
  Root,
} from "type-graphql";
import {
  changeFollowUp,
  type FollowUp,
  type FollowUpStatus,
  followUpStream,
} from "../../domain/follow-ups/follow-up.ts";
import { mapListing } from "../../projections/engine/listing.ts";
import { listFollowUps } from "../../projections/follow-ups/queries.ts";
import type { FollowUps } from "../../runtime/follow-ups/follow-ups.ts";
import { loadListed } from "../../runtime/log/damage.ts";
import { actorFor } from "../../runtime/task/caller.ts";
import { connection, connectionType, ListArgs, LOG_POSITION } from "../core/connection.ts";
import type { Context } from "../core/context.ts";
import { Needs } from "../core/permissions.ts";
import { DateTimeScalar, enumType } from "../core/scalars.ts";
import { PriorityEnum } from "../tasks/enums.ts";
import { criteriaFor } from "../tasks/visibility.ts";

declare module "../core/services.ts" {
  interface Services {
    followUps: FollowUps;
  }
}

const FollowUpStatusEnum = enumType<FollowUpStatus>("FollowUpStatus", "Where a follow-up stands. Only code moves it.", {
  OPEN: "It is not due yet, or has no due time.",
  WORKING: "It came due, and woke its agent.",
  DONE: "The task that it woke completed.",
  FAILED: "That task failed, or the agent is gone.",
  CANCELLED: "It was withdrawn, or its task was cancelled.",
});

@ObjectType("FollowUp", { description: "Something that an agent has undertaken to come back to." })
class FollowUpType {
  @Field(() => ID, { description: "Unique in the log." }) id!: string;
  @Field(() => String, { description: "The agent that it wakes." }) agent!: string;
  @Field(() => String, { nullable: true, description: "Null once erased." }) text!: string | null;
  @Field(() => PriorityEnum, { description: "The lane of the task that it wakes." }) priority!: string;
  @Field(() => DateTimeScalar, { nullable: true, description: "When it wakes the agent." }) dueAt!: number | null;
  @Field(() => FollowUpStatusEnum, { description: "Where it stands." }) status!: string;
  @Field(() => ID, { description: "The task that added it." }) addedBy!: string;
}

const FollowUpConnection = connectionType("FollowUp", () => FollowUpType, { counted: true });

@InputType({ description: "A follow-up must meet every condition that is given." })
class FollowUpFilter {
  @Field(() => String, { nullable: true, description: "Of this agent." }) agent?: string | null;
  @Field(() => String, { nullable: true, description: "For this subject." }) subject?: string | null;
  @Field(() => [FollowUpStatusEnum], { nullable: true, description: "In any of these." }) status?:
    | FollowUpStatus[]
    | null;
}

@Resolver(() => FollowUpType)
export class FollowUpResolver {
  @Needs("inspect")
  @Query(() => FollowUpConnection, { description: "The ledger, in the order that its items were added." })
  async followUps(
    @Arg("filter", () => FollowUpFilter, { nullable: true }) filter: FollowUpFilter | null | undefined,
    @Args(() => ListArgs) list: ListArgs,
    @Ctx() context: Context,
  ) {
    const { readModels, followUps } = context.services;
    const { subjectRef } = await criteriaFor(context, { subject: filter?.subject });
    const criteria = { agent: filter?.agent ?? undefined, subjectRef, statuses: filter?.status ?? undefined };
    const ids = await listFollowUps(readModels, criteria, list.allowStale ?? false);
    return connection(
      context,
      list,
      LOG_POSITION,
      mapListing(ids, (id) => loadListed(context.services.log, followUpStream(id), followUps.find(id))),
    );
  }

  @Needs("steer")
  @Mutation(() => FollowUpType, { description: "Withdraws an open follow-up." })
  cancelFollowUp(@Arg("id", () => ID) id: string, @Ctx() { services: { followUps, log }, principal }: Context) {
    const cancel = async (found: FollowUp | undefined) =>
      followUps.change(id, actorFor(principal, found ? await log.subjectOf(found) : null), (item) =>
        changeFollowUp(item, "cancel"),
      );
    return followUps.find(id).then(cancel);
  }

  @FieldResolver(() => String, { nullable: true, description: "The end user that it is for." })
  async subject(@Root() item: FollowUp, @Ctx() { services }: Context) {
    return (await services.log.subjectOf(item))?.name;
  }

  @FieldResolver(() => ID, { nullable: true, description: "The task that it woke." })
  taskId(@Root() { run }: FollowUp) {
    return run?.task;
  }
}
