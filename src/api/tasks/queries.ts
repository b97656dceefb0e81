import { Arg, Args, Ctx, ID, Int, type Maybe, Query, Resolver } from "type-graphql";
import { badInput } from "../../domain/core/errors.ts";
import { summarize } from "../../domain/summary/task-summary.ts";
import { listTasks } from "../../projections/tasks/queries.ts";
import type { AgentCommands } from "../../runtime/agent/commands.ts";
import type { AgentReader } from "../../runtime/agent/reader.ts";
import type { AgentVersions } from "../../runtime/agent/versions.ts";
import type { TaskFollower } from "../../runtime/task/follower.ts";
import { connection, ListArgs, LOG_POSITION } from "../core/connection.ts";
import type { Context } from "../core/context.ts";
import { NullableArg } from "../core/decorators.ts";
import { ownSubject } from "../core/end-users.ts";
import { Needs, requirePermission } from "../core/permissions.ts";
import { TenantArg } from "../core/tenancy.ts";
import { criteriaFor } from "./criteria.ts";
import { TaskFilter } from "./inputs.ts";
import { TaskConnection, TaskType } from "./types.ts";

declare module "../core/services.ts" {
  interface Services {
    commands: AgentCommands;
    reader: AgentReader;
    versions: AgentVersions;
    follower: TaskFollower;
  }
}

@Resolver()
export class TaskQueries {
  @Needs("follow")
  @Query(() => TaskType, {
    nullable: true,
    description: "Reads one task from its stream, as it is now or as it was at a revision.",
  })
  async task(
    @Arg("id", () => ID) id: string,
    @NullableArg("atRevision", () => Int) atRevision: Maybe<number>,
    @Ctx() context: Context,
  ) {
    if (typeof atRevision === "number") requirePermission(context, "inspect", "atRevision");
    if ((atRevision ?? 0) < 0) throw badInput("Revisions count from 0.");
    const task = await context.services.reader.find(id, atRevision ?? undefined);
    if (task && task.revision < (atRevision ?? 0)) {
      throw badInput(`Task ${id} has no revision ${atRevision}. Its last is ${task.revision}.`);
    }
    return task && summarize(task);
  }

  @Needs("converse")
  @Query(() => TaskType, { nullable: true, description: "Reads the task of one of the caller's threads." })
  async thread(
    @Arg("agent", () => String) agent: string,
    @Arg("name", () => String) name: string,
    @NullableArg("subject", () => String) subject: Maybe<string>,
    @TenantArg() _tenant: unknown,
    @Ctx() context: Context,
  ) {
    const { services, principal } = context;
    const task = await services.commands.taskOfThread(principal, agent, name, ownSubject(principal, subject ?? null));
    return task && summarize(task);
  }

  @Needs("follow")
  @Query(() => TaskConnection, { description: "Lists tasks in the order of their creation." })
  async tasks(
    @NullableArg("filter", () => TaskFilter) filter: Maybe<TaskFilter>,
    @Args(() => ListArgs) list: ListArgs,
    @Ctx() context: Context,
  ) {
    const criteria = await criteriaFor(context, filter);
    const listing = await listTasks(context.services.readModels, criteria, list.allowStale ?? false);
    return connection(context, list, LOG_POSITION, listing);
  }
}
