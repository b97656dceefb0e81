import { Args, Ctx, FieldResolver, Int, ObjectType, Resolver, Root } from "type-graphql";
import type { TaskSummary } from "../../domain/summary/task-summary.ts";
import { type StepRecord, stepsOf } from "../../runtime/forks/steps.ts";
import type { Range, TaskCall } from "../../runtime/task/timeline.ts";
import { connectionType, revisionConnection, TwoWayArgs } from "../core/connection.ts";
import type { Context } from "../core/context.ts";
import { NonNull } from "../core/decorators.ts";
import { Needs } from "../core/permissions.ts";
import { DateTimeScalar } from "../core/scalars.ts";
import { ToolCallType } from "../tasks/call-types.ts";
import { TaskType } from "../tasks/types.ts";

@ObjectType("Step", {
  description:
    "One model reply, with the tool calls that it asked for. In a workflow it can also be a `flow.step`, or calls.",
})
export class StepType {
  @NonNull(() => Int, "The step's number, counted from 1.") number!: number;
  @NonNull(
    () => Int,
    "The revision of the step's request, which `modelRequest` takes. With no model, it is `revision`.",
  )
  request!: number;
  @NonNull(() => Int, "The revision of the step's reply.") revision!: number;
  @NonNull(() => DateTimeScalar, "When the reply came.") at!: number;
  @NonNull(() => [ToolCallType], "The tool calls that the reply asked for.") calls!: TaskCall[];
}

const StepConnection = connectionType("Step", () => StepType, { counted: true });

@Resolver(() => TaskType)
export class TaskStepFields {
  @Needs("inspect")
  @FieldResolver(() => StepConnection, { description: "The task's steps." })
  async steps(@Root() summary: TaskSummary, @Args(() => TwoWayArgs) page: TwoWayArgs, @Ctx() context: Context) {
    const task = await context.stateOf(summary);
    const read = (range: Range) => stepsOf(context.services.reader, task, range);
    return {
      ...(await revisionConnection(context, page, read, (step) => step.revision)),
      totalCount: task.model.steps,
    };
  }
}

@Resolver(() => StepType)
export class StepFields {
  @FieldResolver(() => String, {
    description:
      "What the model was responding to, such as `goal`, `message`, `result of lookup` or `error of refund`.",
  })
  cause(@Root() step: StepRecord) {
    return step.cause();
  }

  @FieldResolver(() => String, {
    nullable: true,
    description: "What the model said, or the name of a `flow.step`. It is null once erased.",
  })
  async text(@Root() { taskId, revision }: StepRecord, @Ctx() context: Context) {
    const event = await context.event(taskId, revision);
    if (event?.type === "StepRecorded") return event.content?.name;
    return event?.type === "ModelReplied" ? event.content?.text : null;
  }
}
