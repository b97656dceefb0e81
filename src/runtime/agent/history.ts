import { type ToolList, withAccountTools } from "../../domain/agent/account-tools.ts";
import type { AgentDefinition } from "../../domain/agent/definition.ts";
import { revisionsOf } from "../../domain/agent/earlier-calls.ts";
import { quotableRevisions, sourcesOf } from "../../domain/agent/prompt/render.ts";
import type { LoggedPrompt } from "../../domain/agent/request/logged.ts";
import { expandLogged, promptOf } from "../../domain/agent/request/logged.ts";
import type { Prompt } from "../../domain/agent/request/splice.ts";
import { applyVariation, type Variation } from "../../domain/agent/variation.ts";
import { memoize } from "../../domain/core/memoize.ts";
import { CorruptLogError } from "../../domain/log/envelope.ts";
import { keptAfterEdit } from "../../domain/task/attachments.ts";
import type { EventOf, TaskEvent } from "../../domain/task/events.ts";
import type { Log } from "../log/log.ts";
import { type LoggedTaskEvent, noSuchTask } from "../task/folding.ts";
import { History, type HistoryState } from "../task/history.ts";
import { SNAPSHOT_EVERY_EVENTS } from "../task/snapshots.ts";
import type { UnitOfWork } from "../worker/unit-of-work.ts";
import { RelayedRequests, relayedSpliceIn } from "./relayed-requests.ts";
import type { AgentVersions } from "./versions.ts";

interface AgentHistoryState extends HistoryState {
  logged: LoggedPrompt | undefined;
  agent: AgentDefinition;
  variations: readonly Variation[];
  toolLists: readonly ToolList[];
  replayed: string[];
}

/** The history of an agent's task also has the agent's definition and the last request, which the next builds on. */
export class AgentHistory extends History {
  private logged: LoggedPrompt | undefined;
  /** The ids of the parent's calls whose results this fork has been given. */
  readonly replayed = new Set<string>();
  /** For each request that this process has decided on, the prompt that it expands to. */
  readonly prompts = new WeakMap<TaskEvent, Prompt>();
  protected running: AgentDefinition | undefined;
  /** What the task's start and its forks have changed of the agent version, in order. */
  private variations: readonly Variation[] = [];
  /** The latest list of each server that has listed tools for this task. */
  toolLists: readonly ToolList[] = [];
  private withLists = memoize((agent: AgentDefinition) => agent);

  constructor(
    log: Log,
    taskId: string,
    protected readonly versions: AgentVersions,
  ) {
    super(log, taskId);
  }

  /** The latest request. */
  get prompt(): Prompt | undefined {
    return this.logged && promptOf(this.logged);
  }

  /** The agent as of the last event, with any variation from a fork or an import, and with its accounts' tools. */
  get agent(): AgentDefinition {
    return this.withLists(this.varied);
  }

  private get varied(): AgentDefinition {
    if (!this.running) throw noSuchTask(this.taskId);
    return this.running;
  }

  /** A task with a larger prompt is snapshotted less often, so that the cost per step stays the same. */
  override get snapshotEveryEvents(): number {
    return Math.max(SNAPSHOT_EVERY_EVENTS, (this.logged?.bytes ?? 0) / 1000);
  }

  /** Reloads events that were dropped from memory, for a request that is to quote them. */
  async readAgain(revisions: number[]): Promise<void> {
    for (const revision of revisions) {
      if (this.events.has(revision) || revision > this.head.revision) continue;
      const stored = await this.log.ofTask(this.taskId, revision);
      if (stored) this.events.set(revision, await this.log.openTaskEvent(stored));
    }
  }

  /** Rebuilds the request that the agent's loop logged in an event, which must be the next one after this history. */
  requestOf(event: LoggedTaskEvent): LoggedPrompt | undefined {
    if ((event.type !== "ModelRequested" && event.type !== "SummaryRequested") || !event.content) return undefined;
    if ("items" in event.content.splice) return undefined;
    const prompt = expandLogged(this.logged, event.content.splice, sourcesOf(this));
    if (prompt.digest !== event.content.digest)
      throw new CorruptLogError(event, "the request does not match its digest");
    return prompt;
  }

  protected override save(): AgentHistoryState {
    const { logged, varied: agent, variations, toolLists } = this;
    return { ...super.save(), logged, agent, variations, toolLists, replayed: [...this.replayed] };
  }

  protected override load(saved: AgentHistoryState): void {
    super.load(saved);
    [this.logged, this.running, this.variations] = [saved.logged, saved.agent, saved.variations];
    this.takeLists(saved.toolLists);
    for (const call of saved.replayed) this.replayed.add(call);
  }

  protected override prepareFor(event: LoggedTaskEvent): Promise<void> | void {
    if (event.type === "TaskStarted" || event.type === "TaskForked") return this.vary(event);
    if (event.type === "AgentVersionResolved") return this.resolve(event);
    if (event.type === "TaskUpgraded") return this.upgrade(event);
    if (event.type === "StageStarted") return this.readAgain(revisionsOf(event.data.earlierCalls));
    if (relayedSpliceIn(event)) return this.takeRelayed(event);
    if (event.type === "ModelRequested") this.logged = this.requestOf(event);
  }

  /** A fork of an observed task builds on its caller's last request. */
  private async takeRelayed({ revision }: LoggedTaskEvent): Promise<void> {
    this.logged = await new RelayedRequests(this.log, this.taskId).at(revision);
  }

  /** Drops older events after each request, since they are in the prompt by then and few are quoted again. */
  protected override keep(event: TaskEvent): void {
    if (event.type === "ToolCallReplayed" && event.data.source !== null) this.replayed.add(event.data.source);
    if (event.type === "ToolsListed")
      this.takeLists([...this.toolLists.filter(({ data }) => data.server !== event.data.server), event]);
    if (event.type !== "ModelRequested") {
      this.events.set(event.revision, event);
      return;
    }
    this.logged = this.prompts.get(event) ?? this.logged;
    this.forgetBefore(this.task.model.previousStep?.revision ?? 0, quotableRevisions(this.task, this.eventAt));
  }

  private takeLists(lists: readonly ToolList[]): void {
    this.toolLists = lists;
    this.withLists = memoize((agent) => withAccountTools(agent, lists));
  }

  private async vary(event: EventOf<"TaskStarted" | "TaskForked">): Promise<void> {
    const { data, content } = event;
    const isInherited = event.type === "TaskForked" && !event.data.afresh;
    const variation = {
      ...data.variation,
      instructions: content?.instructions,
      toolTexts: event.type === "TaskStarted" ? event.content?.toolTexts : undefined,
    };
    this.running = applyVariation(isInherited ? this.varied : await this.versions.get(data.agentVersion), variation);
    this.variations = isInherited ? [...this.variations, variation] : [variation];
    // A fork that names its tools does not wait for an MCP server's.
    if (data.variation?.toolNames) this.running.awaitedTools = undefined;
    this.replayed.clear();
    const first = this.events.get(0);
    if (first?.type === "TaskStarted" && first.content && content?.goal)
      this.events.set(0, {
        ...first,
        content: { ...first.content, goal: content.goal, attachments: keptAfterEdit(first) },
      });
  }

  /** A fork's variation stays, so that an upgrade never gives back a tool that was taken away. */
  private async upgrade({ data }: EventOf<"TaskUpgraded">): Promise<void> {
    this.running = this.variations.reduce(applyVariation, await this.versions.get(data.agentVersion));
  }

  /** Takes only the tools from the resolved version, so that a fork's variation stays. */
  private async resolve({ data }: EventOf<"AgentVersionResolved">): Promise<void> {
    const { awaitedTools, ...agent } = this.varied;
    if (!awaitedTools) return;
    const { tools, accountTools, budget, stages } = await this.versions.get(data.agentVersion);
    const withTools = agent.stages.map((stage, index) => ({ ...stage, tools: stages[index]?.tools ?? stage.tools }));
    this.running = { ...agent, tools, accountTools, budget, stages: withTools };
  }
}

/** Gives the agent's history to the handlers of features that build on the agent. */
export function historyOf({ history }: UnitOfWork): AgentHistory {
  if (history instanceof AgentHistory) return history;
  throw new Error(`Task ${history.task.id} has no agent.`);
}
