import { Args, Ctx, Field, FieldResolver, ID, Int, ObjectType, Resolver, Root } from "type-graphql";
import type { TaskSummary } from "../../domain/summary/task-summary.ts";
import { isUndone, undoStatusOf } from "../../domain/task/undo.ts";
import type { TaskCall } from "../../runtime/task/timeline.ts";
import { connectionType, indexConnection, PageArgs } from "../core/connection.ts";
import type { Context } from "../core/context.ts";
import { Needs } from "../core/permissions.ts";
import { enumType, Optional } from "../core/scalars.ts";
import { ToolCallType } from "./call-types.ts";
import { TaskType } from "./types.ts";

const UndoStatusEnum = enumType("UndoStatus", "What has become of a call that changed the world.", {
  PENDING: "Its turn has not come, or its undo is under way or waits for a person.",
  UNDONE: "Its `compensate` succeeded.",
  FAILED: "Its `compensate` failed or was denied.",
  IMPOSSIBLE: "Its tool has no `compensate`, or the call never got a result.",
});

@ObjectType("Undo", { description: "A call that changed the world or may have, and its undoing." })
class UndoType {
  @Field(() => ToolCallType, { description: "The call." })
  call!: TaskCall;

  @Field(() => UndoStatusEnum, { description: "What has become of it." })
  status!: string;

  @Field(() => ToolCallType, { nullable: true, description: "The latest call to `compensate` for it." })
  undo!: TaskCall | undefined;
}

const UndoConnection = connectionType("Undo", () => UndoType, { counted: true });

@ObjectType("Compensation", { description: "The undoing of a task's calls." })
class CompensationType {
  @Field(() => Boolean, { description: "Whether every call has had its turn." })
  finished!: boolean;

  @Field(() => Int, { description: "How many of `calls` are not undone." })
  notUndone!: number;

  @Optional(() => ID, "For a rollback: the fork that goes on, once it exists.") forkId!: string | undefined;
}

type Compensation = CompensationType & { undos: UndoType[] };

@Resolver(() => TaskType)
export class TaskCompensationFields {
  @Needs("inspect")
  @FieldResolver(() => CompensationType, { nullable: true, description: "Null until compensation has been asked for." })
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
    description: "The calls that changed the world or may have. They are undone from the last to the first.",
  })
  calls(@Root() { undos }: Compensation, @Args(() => PageArgs) page: PageArgs, @Ctx() context: Context) {
    return indexConnection(context, page, undos);
  }
}
