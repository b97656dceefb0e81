import { Arg, Args, Ctx, ID, Int, Mutation, Query, Resolver } from "type-graphql";
import { hasCode, PerdureError } from "../../domain/core/errors.ts";
import { denyCall } from "../../domain/task/approvals.ts";
import { resolveCall } from "../../domain/task/call-doubt.ts";
import type { Resolution } from "../../domain/task/call-events.ts";
import { listToolCalls } from "../../projections/tool-calls/queries.ts";
import { connection, ListArgs, LOG_POSITION } from "../core/connection.ts";
import type { Context } from "../core/context.ts";
import { jsonArgument } from "../core/limits.ts";
import { Needs } from "../core/permissions.ts";
import { JsonScalar } from "../core/scalars.ts";
import { ResolutionEnum, ToolCallConnection, ToolCallType } from "./call-types.ts";
import { callCriteria, ToolCallFilter } from "./filters.ts";

@Resolver()
export class ToolCallOperations {
  @Needs("inspect")
  @Query(() => ToolCallType, { nullable: true, description: "One tool call, from its task's stream." })
  toolCall(@Arg("id", () => ID) id: string, @Ctx() { services }: Context) {
    return services.reader.call(id).catch((error) => (hasCode(error, "NOT_FOUND") ? null : Promise.reject(error)));
  }

  @Needs("inspect")
  @Query(() => ToolCallConnection, { description: "Tool calls of all tasks, in the order they were asked for." })
  async toolCalls(
    @Arg("filter", () => ToolCallFilter, { nullable: true }) filter: ToolCallFilter | null | undefined,
    @Args(() => ListArgs) list: ListArgs,
    @Ctx() context: Context,
  ) {
    const { readModels } = context.services;
    const criteria = await callCriteria(filter, context);
    return connection(context, list, LOG_POSITION, await listToolCalls(readModels, criteria, list.allowStale ?? false));
  }

  @Needs("decide")
  @Mutation(() => ToolCallType, {
    description:
      "Approves a call, with other `arguments` if given. expectedVersion is required once the call is past version 1; a mismatch is CONFLICT.",
  })
  approveToolCall(
    @Arg("id", () => ID) id: string,
    @Arg("expectedVersion", () => Int, { nullable: true }) expectedVersion: number | null | undefined,
    @Arg("comment", () => String, { nullable: true }) comment: string | null | undefined,
    @Arg("arguments", () => JsonScalar, { nullable: true }) args: unknown,
    @Ctx() { services, principal }: Context,
  ) {
    if (args === null) {
      throw new PerdureError(
        "BAD_USER_INPUT",
        "The arguments must be a JSON object. Leave them out to approve the call as it is.",
      );
    }
    const approval = { expectedVersion: expectedVersion ?? null, comment: comment ?? null };
    return services.commands.approve(principal, id, approval, jsonArgument("arguments", args, services.limits));
  }

  @Needs("decide")
  @Mutation(() => ToolCallType, { description: "Denies a call. The model is told, with the comment, and goes on." })
  denyToolCall(
    @Arg("id", () => ID) id: string,
    @Arg("comment", () => String, { nullable: true }) comment: string | null | undefined,
    @Ctx() { services, principal }: Context,
  ) {
    return services.commands.onCall(principal, id, (call) => denyCall(call, comment ?? null));
  }

  @Needs("decide")
  @Mutation(() => ToolCallType, { description: "Settles a call in doubt. `result` is what the model is told." })
  resolveToolCall(
    @Arg("id", () => ID) id: string,
    @Arg("expectedVersion", () => Int, { nullable: true }) expectedVersion: number | null | undefined,
    @Arg("resolution", () => ResolutionEnum) resolution: Resolution,
    @Arg("result", () => JsonScalar, { nullable: true }) result: unknown,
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
