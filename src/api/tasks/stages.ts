import { Args, Ctx, FieldResolver, Int, ObjectType, Resolver, Root } from "type-graphql";
import { outputIn } from "../../domain/agent/verification.ts";
import type { TaskSummary } from "../../domain/summary/task-summary.ts";
import { type StageRun, stageRuns } from "../../runtime/agent/stage-runs.ts";
import type { Range } from "../../runtime/task/timeline.ts";
import { connectionType, PageArgs, revisionConnection } from "../core/connection.ts";
import type { Context } from "../core/context.ts";
import { enumType, NonNull } from "../core/decorators.ts";
import { Needs } from "../core/permissions.ts";
import { JsonScalar } from "../core/scalars.ts";
import { TaskType } from "./types.ts";

const StageStatusEnum = enumType<StageRun["status"]>("StageStatus", "The status of an attempt at a stage.", {
  RUNNING: "It has not ended.",
  COMPLETED: "Its answer passed verification.",
  FAILED: "It failed, or its task was cancelled.",
});

@ObjectType("StageRun", { description: "One attempt at a stage." })
class StageRunType {
  @NonNull(() => String, "The stage's name in the config.") name!: string;
  @NonNull(() => Int, "The attempt's number, counted from 1.") attempt!: number;
  @NonNull(() => StageStatusEnum, "The attempt's status.") status!: string;
  @NonNull(() => Int, "The revision at which the attempt began.") revision!: number;
}

const StageRunConnection = connectionType("StageRun", () => StageRunType, { counted: false });

@Resolver(() => TaskType)
export class TaskStageFields {
  @Needs("inspect")
  @FieldResolver(() => StageRunConnection, { description: "The task's attempts at its stages." })
  stages(@Root() task: TaskSummary, @Args(() => PageArgs) page: PageArgs, @Ctx() context: Context) {
    const read = async (range: Range) => (task.stage === null ? [] : stageRuns(context.services.reader, task, range));
    return revisionConnection(context, page, read, ({ revision }) => revision);
  }
}

@Resolver(() => StageRunType)
export class StageRunFields {
  @FieldResolver(() => JsonScalar, { description: "The outputs of earlier stages that it was given, by their names." })
  async input(@Root() { taskId, input }: StageRun, @Ctx() context: Context) {
    const named = input.map(async ({ stage, output }) => [
      stage,
      outputIn(await context.event(taskId, output))?.value ?? null,
    ]);
    return Object.fromEntries(await Promise.all(named));
  }

  @FieldResolver(() => JsonScalar, {
    nullable: true,
    description: "The stage's result, or its reply if it has no result schema.",
  })
  async output(@Root() { taskId, outputRevision }: StageRun, @Ctx() context: Context) {
    return outputIn(await context.event(taskId, outputRevision))?.value;
  }

  @FieldResolver(() => String, { nullable: true, description: "Why the attempt failed." })
  async error(@Root() { taskId, endRevision }: StageRun, @Ctx() context: Context) {
    const event = await context.event(taskId, endRevision);
    return event?.type === "StageFailed" ? event.content?.message : null;
  }
}
