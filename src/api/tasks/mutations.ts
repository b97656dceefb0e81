import { Arg, Ctx, ID, Int, type Maybe, Mutation, Resolver } from "type-graphql";
import { closeTask } from "../../domain/agent/conversation.ts";
import { summarize } from "../../domain/summary/task-summary.ts";
import { cancelTask, pauseTask, resumeTask } from "../../domain/task/lifecycle.ts";
import type { Command } from "../../domain/task/task.ts";
import { compensateTask } from "../../domain/task/undo.ts";
import { requireNoOpenRetry } from "../../runtime/retries/retries.ts";
import type { Context } from "../core/context.ts";
import { NullableArg } from "../core/decorators.ts";
import { ownSubject, requireOwnAgent } from "../core/end-users.ts";
import { jsonArgument } from "../core/limits.ts";
import { Needs, requirePermission } from "../core/permissions.ts";
import { JsonScalar } from "../core/scalars.ts";
import { BudgetInput, StartTaskInput } from "./inputs.ts";
import { TaskType } from "./types.ts";

async function onTask(context: Context, id: string, command: Command) {
  return summarize(await context.services.commands.onTask(context.principal, id, command));
}

@Resolver()
export class TaskMutations {
  @Needs("converse")
  @Mutation(() => TaskType, { description: "Starts a task. It is stored when this returns, and runs by itself." })
  async startTask(@Arg("input", () => StartTaskInput) input: StartTaskInput, @Ctx() context: Context) {
    const { commands, limits } = context.services;
    const trusted = jsonArgument("context", input.context, limits);
    if (trusted !== undefined) requirePermission(context, "steer", "Setting context");
    if (input.priority) requirePermission(context, "steer", "Setting priority");
    requireOwnAgent(context.principal, input.agent);
    const task = await commands.start(context.principal, {
      agent: input.agent,
      goal: input.goal ?? "",
      input: jsonArgument("input", input.input, limits),
      attachments: input.attachments ?? undefined,
      subject: ownSubject(context.principal, input.subject ?? null),
      context: trusted ?? null,
      conversation: input.conversation ?? undefined,
      thread: input.thread ?? undefined,
      priority: input.priority ?? "NORMAL",
      idempotencyKey: input.idempotencyKey || null,
    });
    return summarize(task);
  }

  @Needs("converse")
  @Mutation(() => TaskType, {
    description:
      "Adds a message, which the model sees in its next request. With `questionRevision` it answers only that question, and fails with CONFLICT if that is closed. `attachments` are ids that `POST /files` gave.",
  })
  async sendMessage(
    @Arg("taskId", () => ID) taskId: string,
    @Arg("text", () => String) text: string,
    @NullableArg("idempotencyKey", () => String) idempotencyKey: Maybe<string>,
    @NullableArg("questionRevision", () => Int) question: Maybe<number>,
    @NullableArg("attachments", () => [ID]) attachments: Maybe<string[]>,
    @Ctx() context: Context,
  ) {
    const { services, principal } = context;
    const message = { text, attachments: attachments ?? undefined, idempotencyKey: idempotencyKey || null, question };
    return summarize(await services.commands.send(principal, taskId, message));
  }

  @Needs("steer")
  @Mutation(() => TaskType, { description: "Sends a named signal. It is kept until the task waits for that name." })
  async signalTask(
    @Arg("taskId", () => ID) taskId: string,
    @Arg("name", () => String) name: string,
    @NullableArg("payload", () => JsonScalar) payload: unknown,
    @NullableArg("idempotencyKey", () => String) idempotencyKey: Maybe<string>,
    @Ctx() { services, principal }: Context,
  ) {
    const signal = { name, payload: jsonArgument("payload", payload, services.limits) ?? null };
    return summarize(await services.commands.signal(principal, taskId, signal, idempotencyKey || null));
  }

  @Needs("steer")
  @Mutation(() => TaskType, {
    description:
      "Cancels the task if it is open, then undoes its finished calls in reverse order. `compensation` shows the progress.",
  })
  async compensateTask(
    @Arg("taskId", () => ID) taskId: string,
    @NullableArg("reason", () => String) reason: Maybe<string>,
    @Ctx() context: Context,
  ) {
    await requireNoOpenRetry(context.services, taskId);
    return onTask(context, taskId, compensateTask(reason ?? null));
  }

  @Needs("steer")
  @Mutation(() => TaskType, {
    description: "Stops the task from starting anything new. Calls in flight finish and are recorded.",
  })
  pauseTask(@Arg("taskId", () => ID) taskId: string, @Ctx() context: Context) {
    return onTask(context, taskId, pauseTask());
  }

  @Needs("steer")
  @Mutation(() => TaskType, { description: "Continues a paused task, or retries a failed model request at once." })
  resumeTask(@Arg("taskId", () => ID) taskId: string, @Ctx() context: Context) {
    return onTask(context, taskId, resumeTask());
  }

  @Needs("converse")
  @Mutation(() => TaskType, {
    description: "Ends the task, aborts what is in flight and closes its approvals. Its children are cancelled too.",
  })
  cancelTask(
    @Arg("taskId", () => ID) taskId: string,
    @NullableArg("reason", () => String) reason: Maybe<string>,
    @Ctx() context: Context,
  ) {
    return onTask(context, taskId, cancelTask(reason ?? null));
  }

  @Needs("converse")
  @Mutation(() => TaskType, { description: "Completes a conversation, after the reply that it still owes, if any." })
  closeTask(@Arg("taskId", () => ID) taskId: string, @Ctx() context: Context) {
    return onTask(context, taskId, closeTask("request"));
  }

  @Needs("steer")
  @Mutation(() => TaskType, {
    description:
      "Sets new limits. A task that waits for its budget continues. It fails with CONFLICT if a limit that is to change is not as `expected` has it.",
  })
  async raiseBudget(
    @Arg("taskId", () => ID) taskId: string,
    @Arg("budget", () => BudgetInput) budget: BudgetInput,
    @NullableArg("expected", () => BudgetInput) expected: Maybe<BudgetInput>,
    @Ctx() context: Context,
  ) {
    return summarize(
      await context.services.commands.raiseBudget(context.principal, taskId, budget, expected ?? undefined),
    );
  }
}
