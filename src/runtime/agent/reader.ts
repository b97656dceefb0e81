import { LRUCache } from "lru-cache";
import { shownFiles } from "../../domain/agent/request/file-views.ts";
import { comparableBody, isOwn, isWire, shownBody } from "../../domain/agent/request/logged.ts";
import { fileLabel } from "../../domain/agent/request/view.ts";
import { type Speaker, speakerOf } from "../../domain/agent/speaker.ts";
import { outputIn } from "../../domain/agent/verification.ts";
import { badInput } from "../../domain/core/errors.ts";
import type { Json, JsonObject } from "../../domain/core/json.ts";
import { asObject } from "../../domain/core/json.ts";
import type { Instant } from "../../domain/core/time.ts";
import { textIn } from "../../domain/log/describe-event.ts";
import { attachmentsIn } from "../../domain/task/attachments.ts";
import type { TaskEvent } from "../../domain/task/events.ts";
import type { Task } from "../../domain/task/task.ts";
import type { ToolSpec } from "../../domain/task/tool-rules.ts";
import { transcriptsOf } from "../../domain/transcription/state.ts";
import type { Attachments } from "../attachments/attachments.ts";
import { KeyedLock } from "../core/keyed-lock.ts";
import type { Log } from "../log/log.ts";
import { TaskReader } from "../task/reader.ts";
import type { TaskRepository } from "../task/repository.ts";
import type { TaskAtRevision } from "../task/timeline.ts";
import { type DeployedTool, type Deployment, deployedTool } from "../tools/deployment.ts";
import { agentOf } from "./account-tools.ts";
import { CallHistory } from "./call-history.ts";
import { AgentHistory } from "./history.ts";
import { RelayedRequests, relayedSpliceIn } from "./relayed-requests.ts";
import type { AgentVersions } from "./versions.ts";

export interface TaskMessage {
  taskId: string;
  revision: number;
  role: Speaker;
  at: Instant;
}

/** Purged by the machine's own timer, since that only frees memory. */
const newReplays = () => new LRUCache<string, AgentHistory>({ max: 8, ttl: 60_000, ttlAutopurge: true });
const OUTCOME_WITHIN_EVENTS = 500;
const newLock = () => new KeyedLock();

/** Adds the queries that apply only to an agent's task. */
export class AgentReader extends TaskReader {
  readonly past: CallHistory;
  private readonly replays: LRUCache<string, AgentHistory>;
  private readonly replaying: KeyedLock;

  constructor(
    log: Log,
    tasks: TaskRepository,
    private readonly versions: AgentVersions,
    private readonly attachments: Attachments,
  ) {
    super(log, tasks);
    this.past = new CallHistory(log);
    this.replays = log.shared.cache(newReplays);
    this.replaying = log.shared.get(newLock);
  }

  /** A task's result, or else its last reply. */
  async answer({ id, verification, conversation }: Task): Promise<Json> {
    const revision = verification.resultRevision ?? conversation.replyRevision;
    const output = revision === null ? undefined : outputIn(await this.eventAt(id, revision));
    return output ? output.value : "";
  }

  /** The request that the `ModelRequested` or `SummaryRequested` event at that revision logged. Null once erased, and for a step with no model. */
  async modelRequest(task: TaskAtRevision, revision: number): Promise<JsonObject | null> {
    const found = await this.rebuilt(task, revision);
    if (!found) return null;
    return shownBody(found.prompt, found.contents, isWire(found.prompt) ? null : await this.digestSent(task, revision));
  }

  /** Like `modelRequest`, in the form by which requests are compared. */
  async comparableRequest(task: TaskAtRevision, revision: number): Promise<JsonObject | null> {
    const found = await this.rebuilt(task, revision);
    return found && comparableBody(found.prompt, found.contents);
  }

  /** The goal or the message in that event as text alone, with its recordings' transcripts and the names of its files. */
  async saidIn(task: Task, event: TaskEvent | undefined): Promise<string> {
    const heard = await Promise.all(transcriptsOf(task, event).map((revision) => this.eventAt(task.id, revision)));
    const texts = [event, ...heard.filter((each) => each?.type === "AudioTranscribed")].map((each) =>
      textIn(each?.content),
    );
    const names = attachmentsIn(event).map((file) => `[${fileLabel(file)}]`);
    return [...texts, ...names].filter(Boolean).join("\n");
  }

  /** The digest is logged with the request's outcome, which is looked for among the events that follow soon. */
  private async digestSent(task: TaskAtRevision, request: number): Promise<string | null> {
    const near = { id: task.id, revision: Math.min(task.revision, request + OUTCOME_WITHIN_EVENTS) };
    const types = ["ModelReplied", "ModelFailed", "SummaryWritten", "ModelAbandoned"] as const;
    for await (const { revision, data } of this.timeline.ofTypes(near, types, request + 1)) {
      if (!("request" in data) || data.request !== request) continue;
      const { sent } = asObject((await this.eventAt(task.id, revision))?.content);
      return typeof sent === "string" ? sent : null;
    }
    return null;
  }

  private rebuilt(task: TaskAtRevision, revision: number) {
    // Requests are mostly asked for in order, so they are served in order, and the last replay goes on from where it stopped.
    return this.replaying.run(task.id, async () => {
      const event = revision >= 0 && revision <= task.revision ? await this.eventAt(task.id, revision) : undefined;
      if (event?.type === "StepRecorded" || event?.type === "ToolCallsRequested") return null;
      if (event?.type !== "ModelRequested" && event?.type !== "SummaryRequested") {
        const found = event ? `is ${event.type}, not ModelRequested or SummaryRequested` : "does not exist";
        throw badInput(`Revision ${revision} of task ${task.id} ${found}.`);
      }
      if (event.erased) return null;
      const relayed = relayedSpliceIn(event) && (await new RelayedRequests(this.log, task.id).at(revision));
      if (relayed) return { prompt: relayed, contents: new Map() };
      const last = this.replays.get(task.id);
      const history = last && last.head.revision < revision ? last : new AgentHistory(this.log, task.id, this.versions);
      await history.catchUp(revision - 1);
      this.replays.set(task.id, history);
      const prompt = history.requestOf(event);
      if (!prompt) return null;
      const files = isOwn(prompt) ? shownFiles(prompt.entries, prompt.files) : [];
      return { prompt, contents: await this.attachments.contentsFor(history.task, files, "person") };
    });
  }

  /** Lists up to `limit` messages of the user and the agent, after `afterRevision`. */
  async messages(task: TaskAtRevision, afterRevision: number, limit: number): Promise<TaskMessage[]> {
    const messages: TaskMessage[] = [];
    const isSaid = (event: TaskEvent): event is TaskEvent => speakerOf(event) !== null;
    for await (const event of this.timeline.walk(
      task,
      { beyond: afterRevision, backward: false },
      "messages",
      isSaid,
    )) {
      const role = speakerOf(event);
      if (!role) continue;
      // A fork's goal takes the place of the first message.
      if (event.type !== "TaskForked") messages.push({ taskId: task.id, revision: event.revision, role, at: event.at });
      else if (messages[0]) messages[0].revision = event.revision;
      if (messages.length === limit) break;
    }
    return messages;
  }

  protected override async pinnedTools(task: Task): Promise<readonly ToolSpec[]> {
    return (await agentOf({ reader: this, versions: this.versions }, task)).tools;
  }

  /** The code that a call to that tool would run now. */
  async toolFor(
    { taskId, tool }: { taskId: string; tool: string | null },
    deployment: Deployment,
  ): Promise<DeployedTool | undefined> {
    const pinned = deployment.servers.size > 0 ? await this.pinnedTools(await this.require(taskId)) : [];
    return deployedTool(
      deployment,
      tool,
      pinned.find(({ name }) => name === tool),
    );
  }
}
