import { Args, Ctx, FieldResolver, ID, ObjectType, Resolver, Root } from "type-graphql";
import { callsInFamily, originalOf } from "../../runtime/forks/originals.ts";
import type { TaskCall } from "../../runtime/task/timeline.ts";
import { indexConnection, PageArgs } from "../core/connection.ts";
import type { Context } from "../core/context.ts";
import { NonNull } from "../core/decorators.ts";
import { Needs } from "../core/permissions.ts";
import { ToolCallConnection, ToolCallType } from "../tasks/call-types.ts";

@ObjectType("Original", { description: "The task that a call's live fork was made from." })
class OriginalType {
  @NonNull(() => ID, "The task's id.") taskId!: string;
}

/** How many rows a search through a family of tasks counts as, toward the request's limit. */
const FAMILY_ROWS = 100;

@Resolver(() => ToolCallType)
export class CallOriginalFields {
  @Needs("inspect")
  @FieldResolver(() => OriginalType, {
    nullable: true,
    description: "Set if the call is made in a live fork, or in a child of one.",
  })
  async original(@Root() { taskId, tool }: TaskCall, @Ctx() { services }: Context) {
    const original = await originalOf(services, await services.reader.require(taskId));
    return original && { taskId: original, tool };
  }
}

@Resolver(() => OriginalType)
export class OriginalFields {
  @FieldResolver(() => ToolCallConnection, {
    description:
      "The calls to the same tool that may have had an effect there, in its children or in its own originals, newest first.",
  })
  async calls(
    @Root() { taskId, tool }: Pick<TaskCall, "taskId" | "tool">,
    @Args(() => PageArgs) page: PageArgs,
    @Ctx() context: Context,
  ) {
    context.chargeRows(FAMILY_ROWS);
    return indexConnection(context, page, await callsInFamily(context.services, taskId, tool));
  }
}
