import {
  Arg,
  Args,
  Ctx,
  FieldResolver,
  ID,
  InputType,
  type Maybe,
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
import { tenantOf } from "../../domain/log/tenant.ts";
import { listFollowUps } from "../../projections/follow-ups/queries.ts";
import type { FollowUps } from "../../runtime/follow-ups/follow-ups.ts";
import { loadListed } from "../../runtime/log/damage.ts";
import { actorFor } from "../../runtime/task/caller.ts";
import { connectionType, ListArgs, logConnection } from "../core/connection.ts";
import type { Context } from "../core/context.ts";
import { enumType, NonNull, Nullable, NullableArg } from "../core/decorators.ts";
import { Needs } from "../core/permissions.ts";
import { DateTimeScalar } from "../core/scalars.ts";
import { TenantField } from "../core/tenancy.ts";
import { criteriaFor } from "../tasks/criteria.ts";
import { PriorityEnum } from "../tasks/enums.ts";

declare module "../core/services.ts" {
  interface Services {
    followUps: FollowUps;
  }
}

const FollowUpStatusEnum = enumType<FollowUpStatus>(
  "FollowUpStatus",
  "The status of a follow-up. The runtime sets it, and a model cannot.",
  {
    OPEN: "It is not due yet, or has no due time.",
    WORKING: "It came due, and started a task.",
    DONE: "The task that it started completed.",
    FAILED: "That task failed, or the agent is no longer in the config.",
    CANCELLED: "It was withdrawn, or its task was cancelled.",
  },
);

@ObjectType("FollowUp", { description: "Something that an agent has noted to come back to later." })
class FollowUpType {
  @NonNull(() => ID, "The follow-up's id, which is unique in the log.") id!: string;
  @NonNull(() => String, "The agent that gets a task when the follow-up is due.") agent!: string;
  @Nullable(() => String, "What is to be done. It is null once erased.") text!: string | null;
  @NonNull(() => PriorityEnum, "The priority of the task that it starts.") priority!: string;
  @Nullable(() => DateTimeScalar, "When the follow-up starts a task.") dueAt!: number | null;
  @NonNull(() => FollowUpStatusEnum, "The follow-up's status.") status!: string;
  @NonNull(() => ID, "The task that added the follow-up.") addedBy!: string;
}

const FollowUpConnection = connectionType("FollowUp", () => FollowUpType, { counted: true });

@InputType({ description: "A follow-up must meet every condition that is given." })
class FollowUpFilter {
  @TenantField() tenant?: string | null;
  @Nullable(() => String, "Matches the follow-ups of this agent.") agent?: string | null;
  @Nullable(() => String, "Matches the follow-ups for this subject.") subject?: string | null;
  @Nullable(() => [FollowUpStatusEnum], "Matches any of these statuses.") status?: FollowUpStatus[] | null;
}

@Resolver(() => FollowUpType)
export class FollowUpResolver {
  @Needs("inspect")
  @Query(() => FollowUpConnection, { description: "Lists follow-ups in the order in which they were added." })
  async followUps(
    @NullableArg("filter", () => FollowUpFilter) filter: Maybe<FollowUpFilter>,
    @Args(() => ListArgs) list: ListArgs,
    @Ctx() context: Context,
  ) {
    const { readModels, followUps } = context.services;
    const { subjectRef } = await criteriaFor(context, { subject: filter?.subject });
    const criteria = { agent: filter?.agent ?? undefined, subjectRef, statuses: filter?.status ?? undefined };
    const ids = await listFollowUps(readModels, criteria, list.allowStale ?? false);
    return logConnection(context, list, ids, (id) =>
      loadListed(context.services.log, followUpStream(id), followUps.find(id)),
    );
  }

  @Needs("steer")
  @Mutation(() => FollowUpType, { description: "Withdraws an open follow-up." })
  async cancelFollowUp(@Arg("id", () => ID) id: string, @Ctx() { services: { followUps, log }, principal }: Context) {
    const found = await followUps.find(id);
    const actor = actorFor(principal, found ? await log.subjectOf(found) : null);
    return followUps.change(id, actor, (item) => changeFollowUp(item, "cancel"));
  }

  @FieldResolver(() => String, { nullable: true, description: "The end user that the follow-up is for." })
  async subject(@Root() item: FollowUp, @Ctx() { services }: Context) {
    return (await services.log.subjectOf(item))?.name;
  }

  @FieldResolver(() => String, { nullable: true, description: "The tenant that it belongs to, if any." })
  tenant(@Root() item: FollowUp, @Ctx() { services }: Context) {
    return services.log.tenantName(tenantOf(item));
  }

  @FieldResolver(() => ID, { nullable: true, description: "The task that the follow-up started." })
  taskId(@Root() { run }: FollowUp) {
    return run?.task;
  }
}
