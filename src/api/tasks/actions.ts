import { Ctx, FieldResolver, Resolver, Root } from "type-graphql";
import { closeTask, sendMessage } from "../../domain/agent/conversation.ts";
import { hasPermission, type Permission } from "../../domain/core/access.ts";
import { canRetry } from "../../domain/retries/commands.ts";
import type { TaskSummary } from "../../domain/summary/task-summary.ts";
import { approveCall, denyCall } from "../../domain/task/approvals.ts";
import { resolveCall } from "../../domain/task/call-doubt.ts";
import type { Resolution } from "../../domain/task/call-events.ts";
import { isOpen } from "../../domain/task/calls.ts";
import { cancelTask, pauseTask, resumeTask } from "../../domain/task/lifecycle.ts";
import type { Command, Task } from "../../domain/task/task.ts";
import { type Trial, trialOf } from "../../domain/task/trial.ts";
import { actorFor } from "../../runtime/task/caller.ts";
import { noSuchTask } from "../../runtime/task/folding.ts";
import type { TaskCall } from "../../runtime/task/timeline.ts";
import type { Context } from "../core/context.ts";
import { enumType } from "../core/decorators.ts";
import { Needs } from "../core/permissions.ts";
import { ToolCallType } from "./call-types.ts";
import { TaskType } from "./types.ts";

/** A client learns what to offer from the commands themselves, which are decided here and not stored. */

const TaskActionEnum = enumType("TaskAction", "Something that can be done to a task.", {
  MESSAGE: "`sendMessage`.",
  PAUSE: "`pauseTask`.",
  RESUME: "`resumeTask`.",
  CLOSE: "`closeTask`.",
  CANCEL: "`cancelTask`.",
  FORK: "`forkTask`.",
  UPGRADE: "`upgradeTask`.",
  RETRY: "`retryTask`.",
});

const CallActionEnum = enumType("CallAction", "Something that can be decided about a tool call.", {
  APPROVE: "`approveToolCall`.",
  EDIT: "`approveToolCall` with `arguments`.",
  DENY: "`denyToolCall`.",
  RESOLVE: "`resolveToolCall` with SUCCEEDED or FAILED.",
  RETRY: "`resolveToolCall` with RETRY.",
});

/** Gives a function that says what a command of this caller would do to the task now. */
async function trialsOn(task: Task, { services: { log, clock }, principal }: Context) {
  const moment = { now: clock.now(), actor: actorFor(principal, await log.ownerOf(task)) };
  return (permission: Permission, command: Command): Trial =>
    hasPermission(principal.roles, permission) ? trialOf(command, task, moment) : { changes: false, refusal: null };
}

const namesOf = (actions: Record<string, boolean>) => Object.keys(actions).filter((name) => actions[name]);

@Resolver(() => TaskType)
export class TaskActionFields {
  @Needs("follow")
  @FieldResolver(() => [TaskActionEnum], {
    description:
      "What the caller can do to the task as it is now. What would be refused, or change nothing, is left out.",
  })
  async actions(@Root() { id }: TaskSummary, @Ctx() context: Context) {
    const { reader, log, upgrades } = context.services;
    const task = await reader.require(id);
    if (await log.isErased(task)) return [];
    const attempt = await trialsOn(task, context);
    return namesOf({
      MESSAGE: attempt("converse", sendMessage("-", null)).changes,
      PAUSE: attempt("steer", pauseTask()).changes,
      RESUME: attempt("steer", resumeTask()).changes,
      CLOSE: attempt("converse", closeTask("request")).changes,
      CANCEL: attempt("converse", cancelTask(null)).changes,
      FORK: hasPermission(context.principal.roles, "steer"),
      UPGRADE: attempt("steer", await upgrades.commandFor(task)).changes,
      RETRY: hasPermission(context.principal.roles, "steer") && canRetry(task),
    });
  }
}

async function trialsOnCall(call: TaskCall, context: Context) {
  const task = await context.services.reader.taskOfCall(call);
  if (!task) throw noSuchTask(call.taskId);
  return trialsOn(task, context);
}

/** An edit that leaves the call's rule as it is. */
const editing = ({ id, version, effect, rule }: TaskCall) => {
  const verdict = { effect: effect ?? "irreversible", approval: rule, reconcilable: false, auditFields: null };
  return approveCall({ call: id, expectedVersion: version, comment: null, edit: { arguments: {}, verdict } });
};

const approval = ({ id, version }: TaskCall) => approveCall({ call: id, expectedVersion: version, comment: null });

const resolving = ({ id, version }: TaskCall, resolution: Resolution) =>
  resolveCall({ call: id, expectedVersion: version, resolution, result: null });

@Resolver(() => ToolCallType)
export class CallActionFields {
  @FieldResolver(() => [CallActionEnum], {
    description:
      "What the caller can decide about the call now. What would be refused, or change nothing, is left out.",
  })
  async actions(@Root() call: TaskCall, @Ctx() context: Context) {
    if (!isOpen(call)) return [];
    const { deployment, reader } = context.services;
    const attempt = await trialsOnCall(call, context);
    const vote = context.principal.subject === undefined ? "decide" : "converse";
    return namesOf({
      APPROVE: attempt(vote, approval(call)).changes,
      EDIT: attempt("decide", editing(call)).changes && (await reader.toolFor(call, deployment())) !== undefined,
      DENY: attempt(vote, denyCall(call.id, null)).changes,
      RESOLVE: attempt("decide", resolving(call, "FAILED")).changes,
      RETRY: attempt("decide", resolving(call, "RETRY")).changes,
    });
  }

  @FieldResolver(() => String, {
    nullable: true,
    description: "Why an approver who asks cannot approve this waiting call, such as that they started its task.",
  })
  async approvalRefusal(@Root() call: TaskCall, @Ctx() context: Context) {
    if (call.status !== "AWAITING_APPROVAL") return null;
    const attempt = await trialsOnCall(call, context);
    return attempt("decide", approval(call)).refusal;
  }
}
