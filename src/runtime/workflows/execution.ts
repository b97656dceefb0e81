import { setMaxListeners } from "node:events";
import { NO_ATTEMPTS, withRetry } from "../../domain/agent/model.ts";
import { messageOf } from "../../domain/core/errors.ts";
import { asObject, copyOf, type Json, sameJson } from "../../domain/core/json.ts";
import { singleLine } from "../../domain/core/text.ts";
import type { Instant } from "../../domain/core/time.ts";
import { nameFor } from "../../domain/log/owner.ts";
import { taskIdOf, taskStream } from "../../domain/log/streams.ts";
import type { WrittenCall } from "../../domain/task/call-events.ts";
import type { EventAt } from "../../domain/task/call-payloads.ts";
import { type Call, evolveCalls, isCallEvent, isOpen } from "../../domain/task/calls.ts";
import type { EventOf, TaskEvent } from "../../domain/task/events.ts";
import type { Task } from "../../domain/task/task.ts";
import { workflowOf } from "../../domain/workflows/state.ts";
import { relayedSpliceIn } from "../agent/relayed-requests.ts";
import type { Limits } from "../core/limits.ts";
import { Notifier } from "../core/notifier.ts";
import { decoder } from "../log/encoding.ts";
import type { Log } from "../log/log.ts";
import type { TaskContext } from "../tools/contract.ts";
import { contextOf } from "../tools/task-context.ts";
import type { WorkflowCode } from "./contract.ts";
import { createFlow } from "./flow.ts";
import type { Delivery } from "./outcomes.ts";
import { callDelivery, originOf, simulatedEnd, stepDelivery } from "./outcomes.ts";
import { callText, type Ending, Mismatch, modelText, OpenRequests, stepId, stepText } from "./requests.ts";
import { storable } from "./values.ts";

interface ExecutionOptions {
  log: Log;
  limits: Limits;
  code: WorkflowCode;
  /** The events that need not be read from the log. */
  recent?: EventAt;
  /** How long the code may wait for something other than `flow`, while it has asked for nothing. */
  patienceMs: number;
}

/** How long code that is waiting for something else gets to ask for what the log has next. Agents' libraries use timers. */
const GRACE_MS = { plain: 1000, withModels: 5000 };

const ASKED_FOR = new Set<TaskEvent["type"]>([
  "StepRecorded",
  "ToolCallsRequested",
  "ModelRequested",
  "WorkflowReturned",
]);

/**
 * One run of a workflow's function. It is given the task's stored events one at a time, and nothing else resolves its
 * promises, so a first run and a replay are the same thing. It starts no work itself.
 */
export class Execution {
  readonly open = new OpenRequests();
  readonly notifier: Notifier;
  private readonly closing = new AbortController();
  readonly closed: AbortSignal = this.closing.signal;
  /** The last revision that the code has been given, and how many requests of the log it has matched. */
  revision: number;
  matched = 0;
  /** When the code last asked for something or was given something, by `clock.elapsedMs`. */
  activeAt: number;
  /** For each conversation that a model has answered, the revisions of the latest request and of its reply. */
  readonly exchanges = new Map<string, { request: number; reply: number }>();
  lastRequest: number | undefined;
  replies = 0;

  private calls: readonly Call[] = [];
  private step = 0;
  private isTied = false;
  private time: Instant;
  private start: (() => void) | undefined;

  private constructor(
    private readonly task: Task,
    readonly since: number,
    private context: TaskContext,
    began: TaskEvent,
    private readonly options: ExecutionOptions,
  ) {
    this.notifier = new Notifier(options.log.clock);
    setMaxListeners(0, this.closed);
    [this.revision, this.time, this.activeAt] = [
      since,
      began.type === "WorkflowContinued" ? began.data.now : began.at,
      options.log.clock.elapsedMs(),
    ];
  }

  /** Prepares a run of the task's current round. Undefined if the task has no checked input, or has been erased. */
  static async of(task: Task, options: ExecutionOptions): Promise<Execution | undefined> {
    const { log, code } = options;
    const { since, round, askedUpTo, changes } = workflowOf(task);
    if (since === null) return undefined;
    const read = (revision: number) => log.readTaskEvent(task.id, revision);
    const [first, owner] = await Promise.all([read(0), log.ownerOf(task)]);
    const began = since === 0 ? first : await read(since);
    const { input } = asObject(began.content);
    if (input === undefined) return undefined;
    const context = { ...(await contextOf(log, task, first)), taskId: taskIdOf(began.stream) ?? task.id };
    const execution = new Execution(task, since, context, began, options);
    const flow = createFlow({
      open: execution.open,
      limits: options.limits,
      context: () => execution.context,
      now: () => execution.time,
      goal: String(asObject((task.goalRevision === 0 ? first : await read(task.goalRevision)).content).goal),
      seed: nameFor(owner, "random", first.hash, round),
      keyOf: (name) => nameFor(owner, "workflow", name),
      takesChange: (key) => changes.includes(key) || execution.revision >= askedUpTo,
      isInStep: code.isInStep,
      notify: execution.touch,
    });
    execution.start = () => void execution.runToEnd(() => code.run(flow, copyOf(input)));
    return execution;
  }

  get usesModels(): boolean {
    return this.lastRequest !== undefined || this.open.models.size > 0;
  }

  /** The function is left where it is. Its promises never settle, so none of its `finally` blocks run. */
  readonly close = (): void => this.closing.abort(new Error("The workflow no longer waits for this."));

  /** A signal that aborts when the execution is closed. The run's own signal, which is the same each time, closes it. */
  within(run: AbortSignal): AbortSignal {
    if (!this.isTied) run.addEventListener("abort", this.close, { signal: this.closed });
    this.isTied = true;
    if (run.aborted) this.close();
    return this.closed;
  }

  /** Gives the code the stored events up to that revision. It throws a `Mismatch` if the code does not ask for one. */
  async advanceTo(upTo: number): Promise<void> {
    const { log, recent } = this.options;
    for (let event = recent?.(this.revision + 1); event && this.revision < upTo; event = recent?.(this.revision + 1))
      await this.take(event);
    const stream = taskStream(this.task.id);
    const pages = log.pages(stream, this.revision + 1, upTo);
    // The store reads the next page while the code is given this one.
    for (let next = await pages.next(); !next.done; ) {
      const reading = pages.next();
      reading.catch(() => {});
      const { value: page } = next;
      const open = decoder(log, log.domain.taskEvents);
      await log.reading(stream, async () => {
        for (const stored of page) await this.take(await open(stored));
      });
      next = await reading;
    }
    await this.begin();
  }

  /** Lets the code run until it waits. A tick that is queued from a promise comes after all that promises lead to. */
  private settle(): Promise<void> {
    return new Promise((resolve) => (this.usesModels ? setImmediate(resolve) : process.nextTick(resolve)));
  }

  private readonly touch = (): void => {
    this.activeAt = this.options.log.clock.elapsedMs();
    this.notifier.notify();
  };

  /** The function begins as late as it can, so that in a fork from the start it sees the fork's id and time. */
  private async begin(): Promise<void> {
    const { start } = this;
    if (!start) return;
    this.start = undefined;
    await Promise.resolve().then(start);
    await this.settle();
  }

  private async runToEnd(run: () => unknown): Promise<void> {
    let ending: Ending;
    try {
      ending = { kind: "returned", value: storable("The workflow's result", await run(), this.options.limits) };
    } catch (error) {
      ending = { kind: "threw", message: messageOf(error) };
    }
    this.open.ending ??= ending;
    this.touch();
  }

  private async take(event: TaskEvent): Promise<void> {
    this.closed.throwIfAborted();
    if ("step" in event.data) this.step = event.data.step;
    this.calls = evolveCalls(this.calls, event);
    const deliver = await this.match(event);
    this.revision = event.revision;
    if (ASKED_FOR.has(event.type)) this.matched++;
    if (!deliver || this.open.ending) return;
    this.time = Math.max(this.time, deliver.at);
    deliver.settle();
    this.touch();
    await this.settle();
  }

  /** Finds the request that the event is about. If the event ends that request, it gives the way to tell the code. */
  private match(event: TaskEvent): Delivery | undefined | Promise<Delivery | undefined> {
    switch (event.type) {
      case "StepRecorded":
        return this.stepOutcome(event);
      case "ToolCallsRequested":
        return this.matchCalls(event);
      case "ModelRequested":
        return this.matchModelRequest(event);
      case "ModelReplied":
      case "ModelFailed":
      case "ModelAbandoned":
        return this.modelOutcome(event);
      case "WorkflowReturned":
        return this.matchResult(event);
      case "TaskFailed":
        return event.data.cause === "code" ? this.matchFailure(event) : undefined;
      case "WorkflowChangeTaken":
        return void this.open.changes.delete(event.data.key);
      case "TaskResumed":
        for (const request of this.open.models) request.retry = { ...NO_ATTEMPTS, attempts: request.retry.attempts };
        return undefined;
      case "TaskForked":
        this.context = { ...this.context, taskId: event.data.task };
        if (event.data.tools === "LIVE") this.time = event.at;
        for (const request of this.open.models) Object.assign(request, { sentAt: null, retry: NO_ATTEMPTS });
        return undefined;
      default:
        return isCallEvent(event) ? this.callOutcome(event) : undefined;
    }
  }

  /** Waits until the code has asked for what the event holds. */
  private async expect<Found>(event: TaskEvent, find: () => Found | undefined, logged: () => string): Promise<Found> {
    const { log, patienceMs } = this.options;
    await this.begin();
    for (const began = log.clock.elapsedMs(); ; ) {
      const found = find();
      if (found) return found;
      const grace = GRACE_MS[this.usesModels || event.type === "ModelRequested" ? "withModels" : "plain"];
      const leftMs = began + (this.open.isEmpty ? patienceMs : grace) - log.clock.elapsedMs();
      if (this.open.ending || leftMs <= 0)
        throw new Mismatch(event.revision, this.step, logged(), this.open.describe());
      await this.notifier.wait(leftMs, this.closed);
      this.closed.throwIfAborted();
    }
  }

  /** A long replay is mostly steps, so one that has been asked for is matched without a wait. */
  private stepOutcome(event: EventOf<"StepRecorded">): Delivery | Promise<Delivery> {
    const { steps } = this.open;
    const { name = "" } = event.content ?? {};
    const id = stepId(event.data);
    const step = steps.get(id);
    if (!step)
      return this.expect(
        event,
        () => steps.get(id),
        () => stepText(name),
      ).then(() => this.stepOutcome(event));
    steps.delete(id);
    return stepDelivery(step, event);
  }

  private async matchCalls(event: EventOf<"ToolCallsRequested">): Promise<undefined> {
    for (const [index, written] of (event.content?.calls ?? []).entries()) await this.matchCall(event, written, index);
  }

  private async matchCall(event: EventOf<"ToolCallsRequested">, written: WrittenCall, index: number): Promise<void> {
    const { open, options } = this;
    const find = () => open.callLike(written, options.log);
    const request = await this.expect(event, find, () => callText(written.name, written.arguments));
    open.newCalls.delete(request);
    open.loggedCalls.set(`${event.data.step}.${index}`, request);
  }

  private async callOutcome(event: Extract<TaskEvent, { data: { call: string; tool: string | null } }>) {
    const call = this.calls.find(({ id }) => id === event.data.call);
    const request = this.open.loggedCalls.get(event.data.call);
    if (!call || !request || isOpen(call)) return undefined;
    this.open.loggedCalls.delete(call.id);
    const source = call.outcomeRevision === event.revision ? event : await this.eventAt(call.outcomeRevision ?? 0);
    const origin = await originOf(this.options.log, this.context.taskId, source);
    const delivery = callDelivery(request, call, source, origin);
    const isSimulated = origin.type === "ToolCallReplayed" && origin.data.how === "simulated";
    return isSimulated ? { ...delivery, at: simulatedEnd(request, this.time) } : delivery;
  }

  private async matchModelRequest(event: EventOf<"ModelRequested">): Promise<undefined> {
    const asked = relayedSpliceIn(event)?.asked;
    const find = () => asked && this.open.modelRequestLike(asked, event.data.attempt);
    const request = await this.expect(event, find, () => modelText(asked?.model ?? event.data.model, "certain"));
    request.sentAt = event.revision;
    request.retry = { ...request.retry, attempts: event.data.attempt, retryAt: null };
    this.lastRequest = event.revision;
  }

  private modelOutcome(event: EventOf<"ModelReplied" | "ModelFailed" | "ModelAbandoned">): Delivery | undefined {
    const request = [...this.open.models].find(({ sentAt }) => sentAt === event.data.request);
    if (!request) return undefined;
    request.sentAt = null;
    if (event.type === "ModelAbandoned") return undefined;
    if (event.type === "ModelFailed" && event.data.retry) {
      request.retry = withRetry(request.retry, event.data.retry, event.data.status, event.at);
      return undefined;
    }
    this.open.models.delete(request);
    if (event.type === "ModelReplied") {
      this.exchanges.set(request.asked.conversation, { request: event.data.request, reply: event.revision });
      this.replies++;
    }
    return { at: event.at, settle: () => request.resolve(event) };
  }

  private async matchResult(event: EventOf<"WorkflowReturned">): Promise<undefined> {
    const logged = event.content?.result ?? null;
    const stored = (result: Json) => this.options.log.redacted({ type: event.type, content: { result } }).content;
    const find = () => {
      const { ending } = this.open;
      return ending?.kind === "returned" && sameJson(stored(ending.value), stored(logged));
    };
    await this.expect(
      event,
      () => find() || undefined,
      () => `the result ${singleLine(JSON.stringify(logged), 300)}`,
    );
  }

  private async matchFailure(event: EventOf<"TaskFailed">): Promise<undefined> {
    const logged = () => `the error "${singleLine(event.content?.message ?? "", 300)}"`;
    await this.expect(event, () => this.open.ending?.kind === "threw" || undefined, logged);
  }

  async eventAt(revision: number): Promise<TaskEvent> {
    const { log, recent } = this.options;
    return recent?.(revision) ?? log.readTaskEvent(this.task.id, revision);
  }
}
