import { Ctx, FieldResolver, ID, Int, Resolver, Root } from "type-graphql";
import { summarize } from "../../domain/summary/task-summary.ts";
import { cautionText } from "../../domain/task/call-caution.ts";
import { publicCallId } from "../../domain/task/call-ids.ts";
import { argumentsOf, argumentsRevision, endingOf, writtenCall } from "../../domain/task/call-payloads.ts";
import { kindOf } from "../../domain/task/fork.ts";
import type { TaskCall } from "../../runtime/task/timeline.ts";
import type { Context } from "../core/context.ts";
import { JsonScalar } from "../core/scalars.ts";
import { ApprovalType, EditType, EffectEnum, ToolCallType } from "./call-types.ts";
import { TaskKindEnum } from "./enums.ts";
import { TaskType } from "./types.ts";

type ApprovalWithRef = ApprovalType & { taskId: string; revision: number };

async function resultOrError(call: TaskCall, context: Context) {
  const found = endingOf(call, await context.lookup(call.taskId, call.outcomeRevision));
  if (!found) return {};
  return found.ok ? { result: found.value } : { error: found.prefix + found.value };
}

@Resolver(() => ToolCallType)
export class ToolCallFields {
  @FieldResolver(() => ID, { description: "Unique across tasks. The tool gets it as its idempotency key." })
  id(@Root() call: TaskCall) {
    return publicCallId(call.taskId, call);
  }

  @FieldResolver(() => TaskType, { description: "The task that made it, as that is now." })
  async task(@Root() call: TaskCall, @Ctx() { services }: Context) {
    return summarize(await services.reader.require(call.taskId));
  }

  @FieldResolver(() => String, { description: "The tool's name, as the model wrote it." })
  async tool(@Root() call: TaskCall, @Ctx() context: Context) {
    return call.tool ?? writtenCall(call, await context.lookup(call.taskId, call.requestRevision))?.name ?? "";
  }

  @FieldResolver(() => JsonScalar, {
    nullable: true,
    description:
      "What the tool gets, after any edit and as its schema parsed it. A string if the model wrote invalid JSON.",
  })
  async arguments(@Root() call: TaskCall, @Ctx() context: Context) {
    const eventAt = await context.lookup(call.taskId, argumentsRevision(call));
    return argumentsOf(call, eventAt) ?? writtenCall(call, eventAt)?.arguments;
  }

  @FieldResolver(() => EffectEnum, { nullable: true, description: "Null for a call that was rejected." })
  effect(@Root() call: TaskCall) {
    return call.effect?.toUpperCase();
  }

  @FieldResolver(() => JsonScalar, {
    nullable: true,
    description: "What the tool returned, or `{ error }` if it ended otherwise.",
  })
  async result(@Root() call: TaskCall, @Ctx() context: Context) {
    const { result, error } = await resultOrError(call, context);
    return error === undefined || call.status === "IN_DOUBT" ? result : { error };
  }

  @FieldResolver(() => String, { nullable: true, description: "Why it failed, was not run, or is in doubt." })
  async error(@Root() call: TaskCall, @Ctx() context: Context) {
    return (await resultOrError(call, context)).error;
  }

  @FieldResolver(() => ID, { nullable: true, description: "Set on a call to `compensate`: the call that it undoes." })
  undoes(@Root() { taskId, undoes }: TaskCall) {
    return undoes && publicCallId(taskId, { id: undoes });
  }

  @FieldResolver(() => ID, { nullable: true, description: "Set once it has been undone: the call that undid it." })
  undoneBy(@Root() { taskId, undoneBy }: TaskCall) {
    return undoneBy && publicCallId(taskId, { id: undoneBy });
  }

  @FieldResolver(() => TaskKindEnum, { description: "Its task's kind. Only in a REAL task can it change the world." })
  async kind(@Root() call: TaskCall, @Ctx() { services }: Context) {
    return call.kind ?? kindOf(await services.reader.require(call.taskId));
  }

  @FieldResolver(() => JsonScalar, {
    nullable: true,
    description: "What the model asked for, before any edit. Null for an undo, and once erased.",
  })
  requestedArguments(@Root() call: TaskCall, @Ctx() { services }: Context) {
    return services.reader.requestedArgumentsOf(call);
  }

  @FieldResolver(() => [EditType], { description: "The changes that approvers made to its arguments, oldest first." })
  async edits(@Root() call: TaskCall, @Ctx() { services }: Context) {
    const edits = await services.reader.editsOf(call);
    return edits.map(({ by, ...edit }) => ({ ...edit, actor: by.id, onBehalfOf: by.onBehalfOf }));
  }

  @FieldResolver(() => Int, { description: "How often it has been started." })
  attempts(@Root() call: TaskCall) {
    return call.attempt;
  }

  @FieldResolver(() => Int, { description: "How many different people must approve it." })
  approversNeeded(@Root() call: TaskCall) {
    return call.rule?.approvers ?? 0;
  }

  @FieldResolver(() => String, {
    nullable: true,
    description: "Why it may have been made already. Such a call needs approval, whatever its tool's rule.",
  })
  caution(@Root() call: TaskCall) {
    return cautionText(call);
  }

  @FieldResolver(() => [ApprovalType], { description: "Decisions on it, without those that an edit voided." })
  approvals(@Root() { approvals, taskId }: TaskCall): ApprovalWithRef[] {
    return approvals.map(({ actor, ...approval }) => ({
      ...approval,
      taskId,
      actor: actor.id,
      onBehalfOf: actor.onBehalfOf,
    }));
  }
}

@Resolver(() => ApprovalType)
export class ApprovalFields {
  @FieldResolver(() => String, { nullable: true, description: "The model is shown the comment on a denial." })
  async comment(@Root() { taskId, revision }: ApprovalWithRef, @Ctx() context: Context) {
    const event = await context.event(taskId, revision);
    return event?.type === "ToolCallApproved" || event?.type === "ToolCallDenied" ? event.content?.comment : null;
  }
}
