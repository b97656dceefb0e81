import { Ctx, FieldResolver, ID, Int, ObjectType, Resolver, Root } from "type-graphql";
import { blockersOf } from "../../domain/agent/plan.ts";
import type { JsonObject } from "../../domain/core/json.ts";
import type { TaskSummary } from "../../domain/summary/task-summary.ts";
import { publicCallId } from "../../domain/task/call-ids.ts";
import type { Task } from "../../domain/task/task.ts";
import { migratedFields } from "../../runtime/agent/deployment.ts";
import type { Context } from "../core/context.ts";
import { enumType, NonNull, Nullable } from "../core/decorators.ts";
import { Needs } from "../core/permissions.ts";
import { JsonScalar } from "../core/scalars.ts";
import { TaskType } from "./types.ts";

const PlanStepStatusEnum = enumType("PlanStepStatus", "The status of a step in a plan.", {
  PENDING: "It may begin.",
  BLOCKED: "A step that it comes after is not done.",
  RUNNING: "It has begun.",
  DONE: "It is finished.",
});

@ObjectType("PlanStep", { description: "One step of a task's plan." })
class PlanStepType {
  @NonNull(() => String, "The id that the model gave the step.") id!: string;
  @NonNull(() => String, "What is to be done.") title!: string;
  @NonNull(() => PlanStepStatusEnum, "The step's status.") status!: string;
  @NonNull(() => [String], "The steps that must be done first.") after!: readonly string[];
  @NonNull(() => [String], "The steps in `after` that are not done yet.") blockedBy!: string[];
}

@ObjectType("Finding", { description: "A confirmed fact, or a hypothesis." })
class FindingType {
  @NonNull(() => String, "The finding's id, such as `F1` or `H2`.") id!: string;
  @Nullable(() => String, "What was found. It is null once erased.") text!: string | null;
  @Nullable(
    () => ID,
    "The call that a fact cites. Perdure checks that the call succeeded, but not that it shows the fact.",
  )
  toolCallId!: string | null;
}

@ObjectType("WorkingState", { description: "What a task knows and has changed, as explicit state." })
export class WorkingStateType {
  @Nullable(() => String, "What the task is doing, in the model's own words.") phase!: string | null;
  @NonNull(() => [PlanStepType], "The plan's steps, in the order in which they were added.") plan!: PlanStepType[];
  @NonNull(() => [FindingType], "The confirmed findings, each of which cites a tool call.") facts!: FindingType[];
  @NonNull(() => [FindingType], "The findings that are not confirmed.") hypotheses!: FindingType[];

  /** This is not in the schema. The resolvers of fields that features add read it. */
  task!: Task;
  @Nullable(() => String, "The latest error from a model, a call or the verification of an answer.")
  lastError!: string | null;
  @NonNull(() => JsonScalar, "The agent's own fields, migrated to `version`.") fields!: JsonObject;
  @NonNull(() => Int, "The version of those fields.") version!: number;
}

@Resolver(() => TaskType)
export class WorkingStateFields {
  @Needs("inspect")
  @FieldResolver(() => WorkingStateType, { description: "The task's plan, findings and state fields." })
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
