import type { AgentDefinition } from "../../domain/agent/definition.ts";
import { revisionsOf } from "../../domain/agent/earlier-calls.ts";
import { expandFor, quotableRevisions } from "../../domain/agent/prompt/render.ts";
import type { Prompt } from "../../domain/agent/splice.ts";
import { CorruptLogError, type StreamHead } from "../../domain/log/envelope.ts";
import { taskStream } from "../../domain/log/streams.ts";
import type { EventOf } from "../../domain/task/all-events.ts";
import { type TaskEvent, taskEvents } from "../../domain/task/all-events.ts";
import type { EventAt } from "../../domain/task/call-payloads.ts";
import { varied } from "../../domain/task/fork.ts";
import type { Task } from "../../domain/task/task.ts";
import type { AgentVersions } from "../agent/versions.ts";
import type { Log } from "../log/log.ts";
import { advance, type Folded, type LoggedTaskEvent, noSuchTask } from "./folding.ts";
import type { Change } from "./repository.ts";
import type { TaskSnapshot } from "./snapshots.ts";

export interface HistoryState {
  prompt: Prompt | undefined;
  agent: AgentDefinition;
  replayed: string[];
  events: TaskEvent[];
}

/** A task with what running it needs beyond its state: the last request, and the payloads that the next can quote. */
export class History {
  prompt: Prompt | undefined;
  /** The parent's calls whose results this fork has been given. */
  readonly replayed = new Set<string>();
  private running: AgentDefinition | undefined;
  private folded: Folded | undefined;
  private readonly events = new Map<number, TaskEvent>();

  constructor(
    readonly log: Log,
    private readonly taskId: string,
    private readonly versions: AgentVersions,
  ) {}

  /** As of the last event, with what a fork or an import changed of it. */
  get agent(): AgentDefinition {
    if (!this.running) throw noSuchTask(this.taskId);
    return this.running;
  }

  get task(): Task {
    return this.current().task;
  }

  get head(): StreamHead {
    return this.current().head;
  }

  readonly eventAt: EventAt = (revision) => this.events.get(revision);

  /** `before` sees each event while the history is still as it was. */
  async catchUp(upTo = Infinity, before?: (event: LoggedTaskEvent) => void): Promise<void> {
    for await (const page of this.log.pages(taskStream(this.taskId), (this.folded?.head.revision ?? -1) + 1, upTo)) {
      for (const stored of page) {
        const event = await this.log.open(taskEvents, stored);
        if (event.type === "TaskStarted" || event.type === "TaskForked") await this.vary(event);
        else if (event.type === "AgentVersionResolved") await this.resolve(event);
        else before?.(event);
        if (event.type === "StageStarted") await this.readAgain(revisionsOf(event.data.earlierCalls));
        this.replay(event);
      }
    }
  }

  /** Takes back events that it has let go of, for a request that is to quote them. */
  async readAgain(revisions: number[]): Promise<void> {
    for (const revision of revisions) {
      if (this.events.has(revision) || revision > this.head.revision) continue;
      const stored = await this.log.ofTask(this.taskId, revision);
      if (stored) this.events.set(revision, await this.log.open(taskEvents, stored));
    }
  }

  /** All that it holds. Once the task has ended, only its state is of use. */
  save(): TaskSnapshot {
    const { task, head, prompt, agent } = this;
    const history = { prompt, agent, replayed: [...this.replayed], events: [...this.events.values()] };
    return { task, head, history: task.life.ending ? undefined : history };
  }

  restore({ task, head, history }: TaskSnapshot): void {
    if (!history) return;
    [this.folded, this.prompt, this.running] = [{ task, head }, history.prompt, history.agent];
    for (const call of history.replayed) this.replayed.add(call);
    for (const event of history.events) this.events.set(event.revision, event);
  }

  /** Takes in what this process has just appended, without reading it back. */
  record({ task, events }: Change, head: StreamHead, prompt: Prompt | undefined): void {
    this.folded = { task, head };
    this.prompt = prompt ?? this.prompt;
    for (const event of events) this.keep(event);
  }

  /** The request that the event logged, if it is the next one. */
  requestOf(event: LoggedTaskEvent): Prompt | undefined {
    if ((event.type !== "ModelRequested" && event.type !== "SummaryRequested") || !event.content) return undefined;
    const prompt = expandFor({ agent: this.agent, previous: this.prompt, eventAt: this.eventAt }, event.content.splice);
    if (prompt.digest !== event.content.digest)
      throw new CorruptLogError(event, "the request does not match its digest");
    return prompt;
  }

  private async vary(event: EventOf<"TaskStarted" | "TaskForked">): Promise<void> {
    const { data, content } = event;
    const isInherited = event.type === "TaskForked" && !event.data.afresh;
    this.running = varied(isInherited ? this.agent : await this.versions.get(data.agentVersion), {
      ...data.variation,
      instructions: content?.instructions,
      toolTexts: event.type === "TaskStarted" ? event.content?.toolTexts : undefined,
    });
    // A fork that names its tools has them all.
    if (data.variation?.toolNames) this.running.awaitedTools = undefined;
    this.replayed.clear();
    const first = this.events.get(0);
    if (first?.type === "TaskStarted" && first.content && content?.goal)
      this.events.set(0, { ...first, content: { ...first.content, goal: content.goal } });
  }

  /** Takes only the tools, so that what a fork changed stays. */
  private async resolve({ data }: EventOf<"AgentVersionResolved">): Promise<void> {
    const { awaitedTools, ...agent } = this.agent;
    if (!awaitedTools) return;
    const { tools, budget, stages } = await this.versions.get(data.agentVersion);
    const withTools = agent.stages.map((stage, index) => ({ ...stage, tools: stages[index]?.tools ?? stage.tools }));
    this.running = { ...agent, tools, budget, stages: withTools };
  }

  private replay(event: LoggedTaskEvent): void {
    const folded = advance(this.folded, event);
    if (event.type === "ModelRequested") this.prompt = this.requestOf(event);
    this.folded = folded;
    this.keep(event);
  }

  /** Once a request has carried a step, what came before that step is in the prompt and little of it is quoted again. */
  private keep(event: TaskEvent): void {
    if (event.type === "ToolCallReplayed" && event.data.source !== null) this.replayed.add(event.data.source);
    if (event.type !== "ModelRequested") {
      this.events.set(event.revision, event);
      return;
    }
    const oldest = this.task.model.previousStep?.revision ?? 0;
    const quotable = new Set(quotableRevisions(this.task, this.eventAt));
    for (const revision of this.events.keys()) {
      if (revision < oldest && !quotable.has(revision)) this.events.delete(revision);
    }
  }

  private current(): Folded {
    if (!this.folded) throw noSuchTask(this.taskId);
    return this.folded;
  }
}
