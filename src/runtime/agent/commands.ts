import { answerQuestion, sendMessage } from "../../domain/agent/conversation.ts";
import { toolNamed } from "../../domain/agent/definition.ts";
import { badInput, PerdureError } from "../../domain/core/errors.ts";
import { type Json, sameJson } from "../../domain/core/json.ts";
import { singleLine } from "../../domain/core/text.ts";
import { type ApprovalInput, approveCall } from "../../domain/task/approvals.ts";
import { withAttachments } from "../../domain/task/attachments.ts";
import { raiseBudget } from "../../domain/task/budget.ts";
import type { BudgetLimits } from "../../domain/task/budget-limits.ts";
import { requireCall } from "../../domain/task/call-ids.ts";
import { hasUnseenChange, ignoredKeys } from "../../domain/task/call-input.ts";
import type { Task } from "../../domain/task/task.ts";
import { type Caller, idempotencyName } from "../task/caller.ts";
import { TaskCommands } from "../task/commands.ts";
import type { TaskCall } from "../task/timeline.ts";
import { deployedTool } from "../tools/deployment.ts";
import { contextOf } from "../tools/task-context.ts";
import { validateCall } from "../tools/validate.ts";
import { agentOf } from "./account-tools.ts";
import { type StarterDeps, type StartRequest, start, threadTaskId } from "./starter.ts";

interface NewMessage {
  text: string;
  /** The ids of uploaded files. */
  attachments?: readonly string[] | undefined;
  idempotencyKey: string | null;
  /** The revision of the question that it answers, if its sender names one. */
  question?: number | null | undefined;
}

/** Adds the commands that apply only to an agent's task. */
export class AgentCommands extends TaskCommands<StarterDeps> {
  start(caller: Caller, request: StartRequest): Promise<Task> {
    const { goal: text, attachments, idempotencyKey, input } = request;
    return start(this.deps, caller, request, (id) => {
      if (input !== undefined)
        throw new PerdureError("CONFLICT", "The thread has begun, so it takes a message and no input.");
      return this.send(caller, id, { text, attachments, idempotencyKey });
    });
  }

  async taskOfThread(caller: Caller, agent: string, thread: string, about: string | null): Promise<Task | undefined> {
    const { keyring, log, reader } = this.deps;
    const subject = about === null ? null : await keyring.byName(about);
    return subject === undefined ? undefined : reader.find(await threadTaskId(log, caller, subject, agent, thread));
  }

  raiseBudget(
    caller: Caller,
    id: string,
    limits: Partial<BudgetLimits>,
    expected?: Partial<BudgetLimits>,
  ): Promise<Task> {
    return this.execute(caller, id, async (task) => {
      const { models } = await this.deps.versions.get(task.agentVersion);
      const isPriced = models.every(({ price }) => price);
      return raiseBudget(limits, isPriced, expected);
    });
  }

  async send(caller: Caller, id: string, message: NewMessage): Promise<Task> {
    const { text, idempotencyKey, question = null, attachments: ids = [] } = message;
    let keep: (() => Promise<void>) | undefined;
    const after = await this.execute(caller, id, async (task, owner) => {
      const key = idempotencyKey === null ? null : idempotencyName(caller, owner, idempotencyKey);
      const revision = key === null ? undefined : task.conversation.keys[key];
      const earlier = revision === undefined ? undefined : await this.deps.reader.eventAt(id, revision);
      const { attachments, hold } = await this.deps.attachments.attaching(ids, task);
      if (
        earlier?.type === "MessageReceived" &&
        (!this.isSame(earlier, { text, ...withAttachments(attachments) }) ||
          (earlier.data.question ?? null) !== question)
      ) {
        throw new PerdureError("CONFLICT", "That idempotency key came with another message. Use a new key.");
      }
      const command =
        question === null
          ? sendMessage(text, key, { attachments })
          : answerQuestion(question, text, key, { attachments });
      // The command is tried first, so that a message which is refused leaves its uploads as they are.
      const isTaken = ids.length > 0 && command(task, { now: this.deps.clock.now(), actor: caller.actor }).length > 0;
      if (isTaken) ({ keep } = await hold(task));
      return command;
    });
    await keep?.();
    return after;
  }

  approve(caller: Caller, id: string, approval: Omit<ApprovalInput, "call" | "edit">, args?: Json): Promise<TaskCall> {
    return this.executeOnCall(caller, id, async (task, call) => {
      if (args === undefined) return approveCall({ ...approval, call });
      const { content } = this.deps.log.redacted({ type: "ToolCallEdited", content: { args } });
      const edit = await this.checkEdit(task, call, content.args);
      return approveCall({ ...approval, call, edit });
    });
  }

  /** Edited arguments pass the same checks as the model's. Unchanged arguments do not count as an edit. */
  private async checkEdit(task: Task, id: string, args: Json): Promise<ApprovalInput["edit"]> {
    const { reader, deployment, log, limits } = this.deps;
    const call = requireCall(task, id);
    const before = await reader.argumentsOf(task.id, call);
    const earlier = await reader.rawArgumentsOf(task.id, call);
    if (sameJson(args, before) || sameJson(args, earlier)) return undefined;
    const pinned = toolNamed(await agentOf(this.deps, task), call.tool);
    const validated = await validateCall(call.tool ?? "", args, {
      pinned,
      tool: deployedTool(deployment(), call.tool, pinned),
      context: await contextOf(log, task, await reader.eventAt(task.id, 0)),
      jsonDepth: limits.jsonDepth,
      log,
    });
    if ("rejected" in validated) throw badInput(validated.message);
    const edit = { written: args, input: validated.shown, before };
    const stray = ignoredKeys(edit, validated.tool.spec.parameters, earlier);
    if (stray.length > 0) {
      throw badInput(`The tool ${call.tool} has no argument ${singleLine(stray.join(", "), 400)}.`);
    }
    if (sameJson(validated.shown, before)) return undefined;
    return { arguments: args, input: validated.shown, verdict: validated.verdict, unseen: hasUnseenChange(edit) };
  }
}
