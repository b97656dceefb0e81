import { Args, Ctx, Field, FieldResolver, Int, ObjectType, Resolver, Root } from "type-graphql";
import { outputIn } from "../../domain/agent/verification.ts";
import type { TaskSummary } from "../../domain/summary/task-summary.ts";
import { type StageRun, stageRuns } from "../../runtime/agent/stage-runs.ts";
import { connectionType, PageArgs, revisionConnection } from "../core/connection.ts";
import type { Context } from "../core/context.ts";
import { Needs } from "../core/permissions.ts";
import { enumType, JsonScalar } from "../core/scalars.ts";
import { TaskType } from "./types.ts";

const StageStatusEnum = enumType<StageRun["status"]>("StageStatus", "Where an attempt at a stage stands.", {
  RUNNING: "It has not ended.",
  COMPLETED: "Its answer passed verification.",
  FAILED: "It failed, or its task was cancelled.",
});

@ObjectType("StageRun", { description: "One attempt at a stage." })
class StageRunType {
  @Field(() => String, { description: "The stage's name in the config." })
  name!: string;

  @Field(() => Int, { description: "Counted from 1." })
  attempt!: number;

  @Field(() => StageStatusEnum, { description: "Where it stands." })
  status!: string;

  @Field(() => Int, { description: "Where it began." })
  revision!: number;
}

const StageRunConnection = connectionType("StageRun", () => StageRunType, { counted: false });

@Resolver(() => TaskType)
export class TaskStageFields {
  @Needs("inspect")
  @FieldResolver(() => StageRunConnection, { description: "Its attempts at its stages." })
  stages(@Root() task: TaskSummary, @Args(() => PageArgs) page: PageArgs, @Ctx() context: Context) {
    const read = async (after: number, limit: number) => {
      const runs = task.stage === null ? [] : await stageRuns(context.services.reader.timeline, task);
      return runs.filter(({ revision }) => revision > after).slice(0, limit);
    };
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

  @FieldResolver(() => JsonScalar, { nullable: true, description: "Its result, or without a schema its reply." })
  async output(@Root() { taskId, outputRevision }: StageRun, @Ctx() context: Context) {
    return outputIn(await context.event(taskId, outputRevision))?.value;
  }

  @FieldResolver(() => String, { nullable: true, description: "Why it failed." })
  async error(@Root() { taskId, endRevision }: StageRun, @Ctx() context: Context) {
    const event = await context.event(taskId, endRevision);
    return event?.type === "StageFailed" ? event.content?.message : null;
  }
}
