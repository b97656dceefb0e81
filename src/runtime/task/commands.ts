import { answerQuestion, sendMessage } from "../../domain/agent/conversation.ts";
import { PerdureError } from "../../domain/core/errors.ts";
import { type Json, sameJson } from "../../domain/core/json.ts";
import { brief } from "../../domain/core/text.ts";
import type { Transcript } from "../../domain/forks/transcript.ts";
import type { Owner } from "../../domain/log/owner.ts";
import type { TaskEvent } from "../../domain/task/all-events.ts";
import { type Approving, approveCall } from "../../domain/task/approvals.ts";
import { raiseBudget } from "../../domain/task/budget.ts";
import type { BudgetLimits } from "../../domain/task/budget-limits.ts";
import { findCall, requireCall, splitCallId } from "../../domain/task/call-ids.ts";
import { hasUnseenValue, strayKeys } from "../../domain/task/call-input.ts";
import type { Command, Task } from "../../domain/task/task.ts";
import { type Signal, signalTask } from "../../domain/task/waits.ts";
import { idempotencyName, type StarterDeps, type StartRequest, start } from "../agent/starter.ts";
import { type ForkRequest, forkFor, rollBack } from "../forks/forker.ts";
import { importTranscript } from "../forks/importer.ts";
import { inspectCall } from "../tools/inspect.ts";
import { actorFor, type Caller, signalName } from "./caller.ts";
import type { TaskRepository } from "./repository.ts";
import { contextOf } from "./task-context.ts";
import type { TaskCall } from "./timeline.ts";

type Prepare = (task: Task, owner: Owner | null) => Command | Promise<Command>;

/** What callers can do to tasks. Each method returns once its events are stored. */
export class TaskCommands {
  constructor(private readonly deps: StarterDeps & { tasks: TaskRepository; jsonDepth: number }) {}

  start(caller: Caller, request: StartRequest): Promise<Task> {
    return start(this.deps, caller, request);
  }

  fork(caller: Caller, request: ForkRequest, idempotencyKey: string | null): Promise<Task> {
    return forkFor(this.deps, caller, request, idempotencyKey);
  }

  rollBack(caller: Caller, id: string, revision: number): Promise<Task> {
    return rollBack(this.deps, caller, id, revision);
  }

  import(caller: Caller, agent: string, transcript: Transcript): Promise<Task> {
    return importTranscript(this.deps, caller, agent, transcript);
  }

  onTask(caller: Caller, id: string, command: Command): Promise<Task> {
    return this.execute(caller, id, () => command);
  }

  onCall(caller: Caller, id: string, command: (call: string) => Command): Promise<TaskCall> {
    return this.executeOnCall(caller, id, (_task, call) => command(call));
  }

  raiseBudget(caller: Caller, id: string, limits: Partial<BudgetLimits>): Promise<Task> {
    return this.execute(caller, id, async (task) =>
      raiseBudget(await this.deps.versions.get(task.agentVersion), limits),
    );
  }

  send(
    caller: Caller,
    id: string,
    text: string,
    idempotencyKey: string | null,
    question: number | null = null,
  ): Promise<Task> {
    return this.execute(caller, id, async (task, owner) => {
      const key = idempotencyKey === null ? null : idempotencyName(caller, owner, idempotencyKey);
      const revision = key === null ? undefined : task.conversation.keys[key];
      const earlier = revision === undefined ? undefined : await this.deps.reader.eventAt(id, revision);
      if (
        earlier?.type === "MessageReceived" &&
        (!this.isSame(earlier, { text }) || (earlier.data.question ?? null) !== question)
      ) {
        throw new PerdureError("CONFLICT", "That idempotency key came with another message. Use a new key.");
      }
      return question === null ? sendMessage(text, key) : answerQuestion(question, text, key);
    });
  }

  signal(
    caller: Caller,
    id: string,
    sent: Pick<Signal, "name" | "payload">,
    idempotencyKey: string | null,
  ): Promise<Task> {
    return this.execute(caller, id, async (task, owner) => {
      const key = idempotencyKey === null ? null : idempotencyName(caller, owner, idempotencyKey);
      const revision = key === null ? undefined : task.waits.keys[key];
      if (revision !== undefined && !this.isSame(await this.deps.reader.eventAt(id, revision), sent)) {
        throw new PerdureError("CONFLICT", "That idempotency key came with another signal. Use a new key.");
      }
      return signalTask({ ...sent, signal: signalName(owner, sent.name), key });
    });
  }

  approve(caller: Caller, id: string, approval: Omit<Approving, "call" | "edit">, args?: Json): Promise<TaskCall> {
    return this.executeOnCall(caller, id, async (task, call) => {
      const edit =
        args === undefined
          ? undefined
          : await this.checkEdit(
              task,
              call,
              this.deps.log.redacted({ type: "ToolCallEdited", content: { args } }).content.args,
            );
      return approveCall({ ...approval, call, edit });
    });
  }

  /** Edited arguments pass the same checks as the model's. The arguments that the call has already are no edit. */
  private async checkEdit(task: Task, id: string, args: Json): Promise<Approving["edit"]> {
    const { reader, versions, deployment, log, jsonDepth } = this.deps;
    const call = requireCall(task, id);
    const before = await reader.argumentsOf(task.id, call);
    if (sameJson(args, before)) return undefined;
    const finding = await inspectCall(call.tool ?? "", args, {
      agent: await versions.get(task.agentVersion),
      deployment: deployment(),
      context: await contextOf(log, task, await reader.eventAt(task.id, 0)),
      jsonDepth,
      log,
    });
    if ("rejected" in finding) throw new PerdureError("BAD_USER_INPUT", finding.message);
    const edit = { written: args, input: finding.shown, before };
    const stray = strayKeys(edit, finding.tool.spec.parameters);
    if (stray.length > 0) {
      throw new PerdureError(
        "BAD_USER_INPUT",
        `The tool ${call.tool} has no argument ${brief(stray.join(", "), 400)}.`,
      );
    }
    if (sameJson(finding.shown, before)) return undefined;
    return { arguments: args, input: finding.shown, verdict: finding.verdict, unseen: hasUnseenValue(edit) };
  }

  private isSame(earlier: TaskEvent | undefined, content: object): boolean {
    return sameJson(earlier?.content, this.deps.log.redacted({ type: earlier?.type ?? "", content }).content);
  }

  private execute(caller: Caller, id: string, prepare: Prepare): Promise<Task> {
    return this.deps.dispatcher.execute(id, async (task) => {
      const owner = await this.deps.log.ownerOf(task);
      return { command: await prepare(task, owner), actor: actorFor(caller, owner) };
    });
  }

  private async executeOnCall(
    caller: Caller,
    publicId: string,
    prepare: (task: Task, call: string) => Command | Promise<Command>,
  ): Promise<TaskCall> {
    const { taskId, call } = splitCallId(publicId);
    const after = await this.execute(caller, taskId, async (task) => {
      // Tells a call that never existed from one that finished long ago.
      if (!findCall(task, call)) await this.deps.reader.call(publicId);
      return prepare(task, call);
    });
    return { ...requireCall(after, call), taskId };
  }
}
