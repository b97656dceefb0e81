import { Ctx, FieldResolver, ID, Int, Resolver, Root } from "type-graphql";
import { callLabels } from "../../domain/audit/labels.ts";
import { summarize } from "../../domain/summary/task-summary.ts";
import { cautionForUser, cautionText } from "../../domain/task/call-caution.ts";
import { publicCallId } from "../../domain/task/call-ids.ts";
import {
  argumentsOf,
  argumentsRevision,
  endingOf,
  rawArgumentsOf,
  writtenCall,
} from "../../domain/task/call-payloads.ts";
import { kindOf } from "../../domain/task/fork.ts";
import { votesNeeded } from "../../domain/task/tool-rules.ts";
import { awaitsSubject, votesGiven } from "../../domain/task/votes.ts";
import type { TaskCall } from "../../runtime/task/timeline.ts";
import type { Context } from "../core/context.ts";
import { Needs } from "../core/permissions.ts";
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
  @FieldResolver(() => ID, {
    description: "The call's id, which is unique across tasks. The tool gets it as its idempotency key.",
  })
  id(@Root() call: TaskCall) {
    return publicCallId(call.taskId, call);
  }

  @Needs("inspect")
  @FieldResolver(() => TaskType, { description: "The task that made the call, as it is now." })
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
      "What the tool gets, after any edit and as its schema parsed it. It is a string if the model wrote invalid JSON.",
  })
  async arguments(@Root() call: TaskCall, @Ctx() context: Context) {
    const eventAt = await context.lookup(call.taskId, argumentsRevision(call));
    return argumentsOf(call, eventAt) ?? writtenCall(call, eventAt)?.arguments;
  }

  @Needs("inspect")
  @FieldResolver(() => EffectEnum, {
    nullable: true,
    description: "The tool's effect. It is null for a call that was rejected.",
  })
  effect(@Root() call: TaskCall) {
    return call.effect?.toUpperCase();
  }

  @Needs("inspect")
  @FieldResolver(() => JsonScalar, {
    nullable: true,
    description: "What the tool returned, or `{ error }` if it ended otherwise.",
  })
  async result(@Root() call: TaskCall, @Ctx() context: Context) {
    const { result, error } = await resultOrError(call, context);
    return error === undefined || call.status === "IN_DOUBT" ? result : { error };
  }

  @Needs("inspect")
  @FieldResolver(() => String, { nullable: true, description: "Why the call failed, was not run, or is in doubt." })
  async error(@Root() call: TaskCall, @Ctx() context: Context) {
    return (await resultOrError(call, context)).error;
  }

  @Needs("inspect")
  @FieldResolver(() => ID, {
    nullable: true,
    description: "The call that this one undoes, if this is a call to `compensate`.",
  })
  undoes(@Root() { taskId, undoes }: TaskCall) {
    return undoes && publicCallId(taskId, { id: undoes });
  }

  @Needs("inspect")
  @FieldResolver(() => ID, { nullable: true, description: "The call that undid this one, once it has been undone." })
  undoneBy(@Root() { taskId, undoneBy }: TaskCall) {
    return undoneBy && publicCallId(taskId, { id: undoneBy });
  }

  @Needs("inspect")
  @FieldResolver(() => TaskKindEnum, {
    description: "The kind of the call's task. Only in a REAL task can a call have side effects.",
  })
  async kind(@Root() call: TaskCall, @Ctx() { services }: Context) {
    return call.kind ?? kindOf(await services.reader.require(call.taskId));
  }

  @Needs("inspect")
  @FieldResolver(() => [String], {
    description: "What to show beside its status, such as `undo`, `undone`, `dry run` or `imported`.",
  })
  async labels(@Root() call: TaskCall, @Ctx() context: Context) {
    return callLabels({ ...call, kind: await this.kind(call, context) });
  }

  @Needs("inspect")
  @FieldResolver(() => JsonScalar, {
    nullable: true,
    description: "The JSON Schema that an edit of its arguments must match. It is null if the tool is not deployed.",
  })
  async inputSchema(@Root() call: TaskCall, @Ctx() { services }: Context) {
    return (await services.reader.toolFor(call, services.deployment()))?.spec.parameters;
  }

  @Needs("inspect")
  @FieldResolver(() => JsonScalar, {
    nullable: true,
    description:
      "What an edit should start from: the arguments as they were last written. The schema would transform `arguments` a second time.",
  })
  async editableArguments(@Root() call: TaskCall, @Ctx() context: Context) {
    return rawArgumentsOf(call, await context.lookup(call.taskId, call.editRevision ?? call.requestRevision));
  }

  @Needs("inspect")
  @FieldResolver(() => JsonScalar, {
    nullable: true,
    description: "The arguments as they were asked for, before any edit. It is null for an undo, and once erased.",
  })
  requestedArguments(@Root() call: TaskCall, @Ctx() { services }: Context) {
    return services.reader.requestedArgumentsOf(call);
  }

  @Needs("inspect")
  @FieldResolver(() => [EditType], { description: "The changes that approvers made to its arguments, oldest first." })
  async edits(@Root() call: TaskCall, @Ctx() { services }: Context) {
    const edits = await services.reader.editsOf(call);
    return edits.map(({ by, ...edit }) => ({ ...edit, actor: by.id, onBehalfOf: by.onBehalfOf }));
  }

  @Needs("inspect")
  @FieldResolver(() => Int, { description: "How often the call has been started." })
  attempts(@Root() call: TaskCall) {
    return call.attempt;
  }

  @FieldResolver(() => Int, { description: "How many different people must approve the call." })
  approversNeeded(@Root() call: TaskCall) {
    return votesNeeded(call.rule);
  }

  @FieldResolver(() => Int, { description: "How many of those approvals the call has at its present version." })
  approvalsGiven(@Root() call: TaskCall) {
    return votesGiven(call);
  }

  @FieldResolver(() => Boolean, { description: "Whether the call waits for the task's subject to confirm it." })
  awaitsSubject(@Root() call: TaskCall) {
    return awaitsSubject(call);
  }

  @FieldResolver(() => ID, { description: "The task that made the call." })
  taskId(@Root() call: TaskCall) {
    return call.taskId;
  }

  @FieldResolver(() => String, {
    nullable: true,
    description: "Why the call may have been made already. Such a call needs approval, whatever its tool's rule.",
  })
  caution(@Root() call: TaskCall, @Ctx() { principal }: Context) {
    return principal.subject === undefined ? cautionText(call) : cautionForUser(call);
  }

  @Needs("inspect")
  @FieldResolver(() => ID, { nullable: true, description: "The earlier call that `caution` says it repeats." })
  repeats(@Root() call: TaskCall) {
    return call.caution?.repeats;
  }

  @Needs("inspect")
  @FieldResolver(() => [ApprovalType], {
    description: "The approvals that no longer count, because the call was edited, changed or forked after them.",
  })
  async voidedApprovals(@Root() call: TaskCall, @Ctx() { services }: Context): Promise<ApprovalWithRef[]> {
    return (await services.reader.voidedApprovalsOf(call)).map(({ data: { version }, actor, at, revision }) => ({
      ...{ taskId: call.taskId, revision, approved: true, version, at },
      actor: actor.id,
      onBehalfOf: actor.onBehalfOf,
    }));
  }

  @Needs("inspect")
  @FieldResolver(() => [ApprovalType], { description: "The decisions on the call, without those that an edit voided." })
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
  @FieldResolver(() => String, {
    nullable: true,
    description: "The person's comment. The model is shown it after a denial.",
  })
  async comment(@Root() { taskId, revision }: ApprovalWithRef, @Ctx() context: Context) {
    const event = await context.event(taskId, revision);
    return event?.type === "ToolCallApproved" || event?.type === "ToolCallDenied" ? event.content?.comment : null;
  }
}
