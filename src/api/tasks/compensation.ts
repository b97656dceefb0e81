import { Args, Ctx, FieldResolver, ID, Int, ObjectType, Resolver, Root } from "type-graphql";
import type { TaskSummary } from "../../domain/summary/task-summary.ts";
import { isUndone, undoStatusOf } from "../../domain/task/undo.ts";
import type { TaskCall } from "../../runtime/task/timeline.ts";
import { connectionType, indexConnection, PageArgs } from "../core/connection.ts";
import type { Context } from "../core/context.ts";
import { enumType, NonNull, Nullable } from "../core/decorators.ts";
import { Needs } from "../core/permissions.ts";
import { ToolCallType } from "./call-types.ts";
import { TaskType } from "./types.ts";

const UndoStatusEnum = enumType("UndoStatus", "How far the undoing of a call has come.", {
  PENDING: "Its turn has not come, or its undo is under way or waits for a person.",
  UNDONE: "Its `compensate` succeeded.",
  FAILED: "Its `compensate` failed or was denied.",
  IMPOSSIBLE: "Its tool has no `compensate`, or the call never got a result.",
});

@ObjectType("Undo", { description: "A call that had, or may have had, a side effect, and the state of its undoing." })
class UndoType {
  @NonNull(() => ToolCallType, "The call to undo.") call!: TaskCall;
  @NonNull(() => UndoStatusEnum, "How far its undoing has come.") status!: string;
  @Nullable(() => ToolCallType, "The latest call to `compensate` for it.") undo!: TaskCall | undefined;
}

const UndoConnection = connectionType("Undo", () => UndoType, { counted: true });

@ObjectType("Compensation", { description: "The undoing of a task's calls." })
class CompensationType {
  @NonNull(() => Boolean, "Whether every call has been dealt with.") finished!: boolean;
  @NonNull(() => Int, "How many of `calls` are not undone.") notUndone!: number;
  @Nullable(() => ID, "The fork in which a rollback continues, once it exists.") forkId!: string | undefined;
}

type Compensation = CompensationType & { undos: UndoType[] };

@Resolver(() => TaskType)
export class TaskCompensationFields {
  @Needs("inspect")
  @FieldResolver(() => CompensationType, {
    nullable: true,
    description: "The undoing of the task's calls. It is null until that is requested.",
  })
  async compensation(@Root() summary: TaskSummary, @Ctx() context: Context): Promise<Compensation | null> {
    const task = await context.stateOf(summary);
    if (task.undo.round === 0) return null;
    const sideEffects = await context.services.reader.sideEffects(task);
    const undos = sideEffects
      .map((sideEffect) => ({ ...sideEffect, status: undoStatusOf(sideEffect, task.undo) }))
      .reverse();
    return {
      forkId: task.undo.rollback?.forked ? task.undo.rollback.fork : undefined,
      finished: !task.undo.active && task.undo.rollback?.forked !== false,
      notUndone: sideEffects.filter((sideEffect) => !isUndone(sideEffect)).length,
      undos,
    };
  }
}

@Resolver(() => CompensationType)
export class CompensationFields {
  @FieldResolver(() => UndoConnection, {
    description: "The calls that had, or may have had, side effects. They are undone from the last to the first.",
  })
  calls(@Root() { undos }: Compensation, @Args(() => PageArgs) page: PageArgs, @Ctx() context: Context) {
    return indexConnection(context, page, undos);
  }
}
