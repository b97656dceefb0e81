import { Args, Ctx, Field, FieldResolver, Int, ObjectType, Resolver, Root } from "type-graphql";
import type { TaskSummary } from "../../domain/summary/task-summary.ts";
import type { StepRecord } from "../../runtime/forks/steps.ts";
import { stepsOf } from "../../runtime/forks/steps.ts";
import type { TaskCall } from "../../runtime/task/timeline.ts";
import { connectionType, indexConnection, PageArgs } from "../core/connection.ts";
import type { Context } from "../core/context.ts";
import { Needs } from "../core/permissions.ts";
import { DateTimeScalar } from "../core/scalars.ts";
import { ToolCallType } from "../tasks/call-types.ts";
import { TaskType } from "../tasks/types.ts";

@ObjectType("Step", { description: "One model reply, with the tool calls that it asked for." })
export class StepType {
  @Field(() => Int, { description: "Counted from 1." }) number!: number;
  @Field(() => Int, { description: "The revision of its request, for `modelRequest`." }) request!: number;
  @Field(() => Int, { description: "The revision of its reply." }) revision!: number;
  @Field(() => DateTimeScalar, { description: "When the reply came." }) at!: number;
  @Field(() => String, {
    description: "What came last before it, such as `goal`, `message`, `result of lookup` or `error of refund`.",
  })
  cause!: string;
  @Field(() => [ToolCallType], { description: "Its calls." }) calls!: TaskCall[];
}

const StepConnection = connectionType("Step", () => StepType, { counted: true });

@Resolver(() => TaskType)
export class TaskStepFields {
  @Needs("inspect")
  @FieldResolver(() => StepConnection, { description: "Its steps." })
  async steps(@Root() task: TaskSummary, @Args(() => PageArgs) page: PageArgs, @Ctx() context: Context) {
    return indexConnection(context, page, await stepsOf(context.services.log, task));
  }
}

@Resolver(() => StepType)
export class StepFields {
  @FieldResolver(() => String, { nullable: true, description: "What the model said. Null once erased." })
  async text(@Root() { taskId, revision }: StepRecord, @Ctx() context: Context) {
    const event = await context.event(taskId, revision);
    return event?.type === "ModelReplied" ? event.content?.text : null;
  }
}
