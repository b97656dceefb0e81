import { Ctx, FieldResolver, Resolver, Root } from "type-graphql";
import { asObject } from "../../domain/core/json.ts";
import type { TaskSummary } from "../../domain/summary/task-summary.ts";
import type { StoryEntry } from "../../runtime/story/story.ts";
import type { Context } from "../core/context.ts";
import { Needs } from "../core/permissions.ts";
import { JsonScalar } from "../core/scalars.ts";
import { StoryEntryType } from "../story/resolver.ts";
import { TaskType } from "../tasks/types.ts";

@Resolver(() => TaskType)
export class WorkflowFields {
  @Needs("follow")
  @FieldResolver(() => Boolean, { description: "Whether the task runs a workflow, and not an agent's model." })
  isWorkflow(@Root() task: TaskSummary) {
    return task.workflow !== undefined;
  }

  @Needs("follow")
  @FieldResolver(() => JsonScalar, {
    nullable: true,
    description: "What a workflow's function is given: its input, or the value that it last carried over.",
  })
  async input(@Root() { id, workflow }: TaskSummary, @Ctx() context: Context) {
    return workflow && asObject((await context.event(id, workflow.inputRevision))?.content).input;
  }
}

@Resolver(() => StoryEntryType)
export class WorkflowStoryFields {
  @FieldResolver(() => String, {
    nullable: true,
    description: "The name that a workflow's code gave to the step or the change. It is null once erased.",
  })
  async name(@Root() { task, event: { type, revision } }: StoryEntry, @Ctx() context: Context) {
    const isNamed = type === "StepRecorded" || type === "WorkflowChangeTaken";
    return isNamed ? asObject((await context.event(task.id, revision))?.content).name : null;
  }

  @FieldResolver(() => Boolean, { description: "Whether the entry is a `flow.step` that threw. `text` has its error." })
  threw(@Root() { event }: StoryEntry) {
    return event.type === "StepRecorded" && !event.data.succeeded;
  }
}
