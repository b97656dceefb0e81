import { Ctx, Field, FieldResolver, ID, Int, ObjectType, Resolver, Root } from "type-graphql";
import { blockersOf } from "../../domain/agent/plan.ts";
import type { JsonObject } from "../../domain/core/json.ts";
import type { TaskSummary } from "../../domain/summary/task-summary.ts";
import { publicCallId } from "../../domain/task/call-ids.ts";
import type { Task } from "../../domain/task/task.ts";
import { migratedFields } from "../../runtime/agent/deployment.ts";
import type { Context } from "../core/context.ts";
import { Needs } from "../core/permissions.ts";
import { enumType, JsonScalar } from "../core/scalars.ts";
import { TaskType } from "./types.ts";

const PlanStepStatusEnum = enumType("PlanStepStatus", "Where a step of a plan stands.", {
  PENDING: "It may begin.",
  BLOCKED: "A step that it comes after is not done.",
  RUNNING: "It has begun.",
  DONE: "It is finished.",
});

@ObjectType("PlanStep", { description: "One step of a task's plan." })
class PlanStepType {
  @Field(() => String, { description: "As the model named it." })
  id!: string;

  @Field(() => String, { description: "What is to be done." })
  title!: string;

  @Field(() => PlanStepStatusEnum, { description: "Where it stands." })
  status!: string;

  @Field(() => [String], { description: "The steps that must be done first." })
  after!: readonly string[];

  @Field(() => [String], { description: "Those of them that are not." })
  blockedBy!: string[];
}

@ObjectType("Finding", { description: "A confirmed fact, or a hypothesis." })
class FindingType {
  @Field(() => String, { description: "Such as `F1` or `H2`." })
  id!: string;

  @Field(() => String, { nullable: true, description: "Null once erased." })
  text!: string | null;

  @Field(() => ID, {
    nullable: true,
    description:
      "The call that a fact cites. That it succeeded is checked; that it shows the fact is the model's word.",
  })
  toolCallId!: string | null;
}

@ObjectType("WorkingState", { description: "What a task knows and has changed, as explicit state." })
export class WorkingStateType {
  @Field(() => String, { nullable: true, description: "What it is doing, in its own words." })
  phase!: string | null;

  @Field(() => [PlanStepType], { description: "In the order that the steps were added." })
  plan!: PlanStepType[];

  @Field(() => [FindingType], { description: "Each cites a tool call." })
  facts!: FindingType[];

  @Field(() => [FindingType], { description: "Not confirmed." })
  hypotheses!: FindingType[];

  /** For the fields that features add. */
  task!: Task;

  @Field(() => String, { nullable: true, description: "The latest trouble with a model, a call or an answer." })
  lastError!: string | null;

  @Field(() => JsonScalar, { description: "The agent's own fields, migrated to `version`." })
  fields!: JsonObject;

  @Field(() => Int, { description: "The version of those fields." })
  version!: number;
}

@Resolver(() => TaskType)
export class WorkingStateFields {
  @Needs("inspect")
  @FieldResolver(() => WorkingStateType, { description: "Its plan, facts and fields." })
  async state(@Root() summary: TaskSummary, @Ctx() context: Context): Promise<WorkingStateType> {
    const { versions, deployment } = context.services;
    const task = await context.stateOf(summary);
    const findings = task.findings.items.map(({ id, text, source }) => ({
      id,
      text,
      toolCallId: source && publicCallId(task.id, { id: source.call }),
    }));
    return {
      phase: task.plan.phase,
      plan: task.plan.steps.map((step) => {
        const blockedBy = blockersOf(task.plan, step);
        return { ...step, blockedBy, status: blockedBy.length > 0 ? "BLOCKED" : step.status.toUpperCase() };
      }),
      facts: findings.filter(({ toolCallId }) => toolCallId !== null),
      hypotheses: findings.filter(({ toolCallId }) => toolCallId === null),
      task,
      lastError: task.lifecycle.error ?? task.lifecycle.callError,
      ...migratedFields(task, await versions.get(task.agentVersion), deployment()),
    };
  }
}
