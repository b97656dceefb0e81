import { Arg, Args, Ctx, ID, Int, type Maybe, Mutation, Query, Resolver } from "type-graphql";
import { badInput, hasCode } from "../../domain/core/errors.ts";
import { denyCall } from "../../domain/task/approvals.ts";
import { resolveCall } from "../../domain/task/call-doubt.ts";
import type { Resolution } from "../../domain/task/call-events.ts";
import { listToolCalls } from "../../projections/tool-calls/queries.ts";
import { connection, ListArgs, LOG_POSITION } from "../core/connection.ts";
import type { Context } from "../core/context.ts";
import { NullableArg } from "../core/decorators.ts";
import { jsonArgument } from "../core/limits.ts";
import { Needs, NeedsUnlessOwn, requirePermission } from "../core/permissions.ts";
import { JsonScalar } from "../core/scalars.ts";
import { ResolutionEnum, ToolCallConnection, ToolCallType } from "./call-types.ts";
import { callCriteria, ToolCallFilter } from "./filters.ts";

@Resolver()
export class ToolCallOperations {
  @NeedsUnlessOwn("inspect")
  @Query(() => ToolCallType, { nullable: true, description: "Reads one tool call from its task's stream." })
  toolCall(@Arg("id", () => ID) id: string, @Ctx() { services }: Context) {
    return services.reader.call(id).catch((error) => (hasCode(error, "NOT_FOUND") ? null : Promise.reject(error)));
  }

  @NeedsUnlessOwn("inspect")
  @Query(() => ToolCallConnection, {
    description:
      "Lists the tool calls of all tasks, in the order in which they were requested. An end user sees only those that are theirs to confirm.",
  })
  async toolCalls(
    @NullableArg("filter", () => ToolCallFilter) filter: Maybe<ToolCallFilter>,
    @Args(() => ListArgs) list: ListArgs,
    @Ctx() context: Context,
  ) {
    const { readModels } = context.services;
    const criteria = await callCriteria(filter, context);
    return connection(context, list, LOG_POSITION, await listToolCalls(readModels, criteria, list.allowStale ?? false));
  }

  @NeedsUnlessOwn("decide")
  @Mutation(() => ToolCallType, {
    description:
      "Approves a call, with other `arguments` if they are given. `expectedVersion` is required once the call is past version 1, and a mismatch fails with CONFLICT.",
  })
  approveToolCall(
    @Arg("id", () => ID) id: string,
    @NullableArg("expectedVersion", () => Int) expectedVersion: Maybe<number>,
    @NullableArg("comment", () => String) comment: Maybe<string>,
    @NullableArg("arguments", () => JsonScalar) args: unknown,
    @Ctx() context: Context,
  ) {
    const { services, principal } = context;
    if (args !== undefined) requirePermission(context, "decide", "Editing a call");
    if (args === null) {
      throw badInput("The arguments must be a JSON object. Leave them out to approve the call as it is.");
    }
    const approval = { expectedVersion: expectedVersion ?? null, comment: comment ?? null };
    return services.commands.approve(principal, id, approval, jsonArgument("arguments", args, services.limits));
  }

  @NeedsUnlessOwn("decide")
  @Mutation(() => ToolCallType, {
    description:
      "Denies a call. The model is told so, with the comment, and continues. With `expectedVersion`, a mismatch fails with CONFLICT.",
  })
  denyToolCall(
    @Arg("id", () => ID) id: string,
    @NullableArg("expectedVersion", () => Int) expectedVersion: Maybe<number>,
    @NullableArg("comment", () => String) comment: Maybe<string>,
    @Ctx() { services, principal }: Context,
  ) {
    return services.commands.onCall(principal, id, (call) => denyCall(call, comment ?? null, expectedVersion));
  }

  @Needs("decide")
  @Mutation(() => ToolCallType, {
    description: "Records what became of a call in doubt. `result` is what the model is told.",
  })
  resolveToolCall(
    @Arg("id", () => ID) id: string,
    @NullableArg("expectedVersion", () => Int) expectedVersion: Maybe<number>,
    @Arg("resolution", () => ResolutionEnum) resolution: Resolution,
    @NullableArg("result", () => JsonScalar) result: unknown,
    @Ctx() { services, principal }: Context,
  ) {
    const finding = {
      expectedVersion: expectedVersion ?? null,
      resolution,
      result: jsonArgument("result", result, services.limits) ?? null,
    };
    return services.commands.onCall(principal, id, (call) => resolveCall({ ...finding, call }));
  }
}
