import { Ctx, FieldResolver, ID, Int, ObjectType, Resolver, Root } from "type-graphql";
import { textIn } from "../../domain/log/describe-event.ts";
import type { TaskSummary } from "../../domain/summary/task-summary.ts";
import { isStalled, type Pending, pendingOf } from "../../runtime/progress/family.ts";
import type { Context } from "../core/context.ts";
import { NonNull } from "../core/decorators.ts";
import { Needs } from "../core/permissions.ts";
import { ToolCallType } from "../tasks/call-types.ts";
import { TaskType } from "../tasks/types.ts";

@ObjectType("Question", { description: "A question that waits for an answer." })
class QuestionType {
  @NonNull(() => ID, "The task that asks it, to which the answer goes.") taskId!: string;
  @NonNull(() => Int, "What to give `sendMessage` as `questionRevision`.") revision!: number;
}

/** A subscription has worked out `pending` already. */
type Shown = TaskSummary & { pending?: Pending };

const worked = new WeakMap<Shown, Promise<Pending>>();

/** The fields of one task share one walk through its descendants, and most tasks need none. */
function pendingFor(task: Shown, context: Context): Pending | Promise<Pending> {
  const { status, waitingFor, questionRevision, needs } = task;
  if (task.pending) return task.pending;
  const waits = waitingFor.includes("APPROVAL") || waitingFor.includes("CHILDREN") || questionRevision !== null;
  // A task that has ended needs its tools while it is being undone.
  if (!waits && needs !== "tools") return { approvals: [], questions: [], stalled: isStalled(status, waitingFor) };
  const walk = async () => {
    const pending = await pendingOf(context.services, await context.stateOf(task));
    context.chargeRows(pending.approvals.length + pending.questions.length);
    return pending;
  };
  const pending = worked.get(task) ?? walk();
  worked.set(task, pending);
  return pending;
}

@Resolver(() => TaskType)
export class ProgressFields {
  @Needs("follow")
  @FieldResolver(() => [ToolCallType], {
    description:
      "The calls that wait for approval, in the task or in its descendants. An end user sees only those that are theirs to confirm.",
  })
  async pendingApprovals(@Root() task: Shown, @Ctx() context: Context) {
    return (await pendingFor(task, context)).approvals;
  }

  @Needs("follow")
  @FieldResolver(() => [QuestionType], {
    description:
      "The questions that wait for an answer, in the task or in those of its descendants that the caller may see.",
  })
  async openQuestions(@Root() task: Shown, @Ctx() context: Context) {
    return (await pendingFor(task, context)).questions;
  }

  @Needs("follow")
  @FieldResolver(() => Boolean, { description: "Whether the task or a descendant is paused, or has spent its budget." })
  async stalled(@Root() task: Shown, @Ctx() context: Context) {
    return (await pendingFor(task, context)).stalled;
  }
}

@Resolver(() => QuestionType)
export class QuestionFields {
  @FieldResolver(() => String, { nullable: true, description: "What is asked." })
  async text(@Root() { taskId, revision }: QuestionType, @Ctx() context: Context) {
    return textIn((await context.event(taskId, revision))?.content);
  }
}
