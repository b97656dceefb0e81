import { PerdureError } from "../../domain/errors.ts";
import type { JsonObject } from "../../domain/json.ts";
import { taskStream } from "../../domain/log/streams.ts";
import { bodyOf } from "../../domain/prompt/splice.ts";
import { findCall, noSuchCall, splitCallId } from "../../domain/task/calls/identity.ts";
import { taskEvents } from "../../domain/task/events.ts";
import type { TaskSummary } from "../../domain/task/summary.ts";
import type { Task } from "../../domain/task/task.ts";
import type { AgentVersions } from "../agent/versions.ts";
import type { EventLog } from "../log/event-log.ts";
import { type LoggedTaskEvent, noSuchTask } from "./folding.ts";
import { History } from "./history.ts";
import type { TaskRepository } from "./repository.ts";
import { type TaskCall, Timeline } from "./timeline.ts";

/** Answers about one task, straight from its stream, so they never lag. */
export class TaskReader {
  readonly timeline: Timeline;

  constructor(
    private readonly log: EventLog,
    private readonly tasks: TaskRepository,
    private readonly versions: AgentVersions,
  ) {
    this.timeline = new Timeline(log);
  }

  async find(id: string, upTo?: number): Promise<Task | undefined> {
    return (await this.tasks.load(id, upTo))?.task;
  }

  async require(id: string): Promise<Task> {
    const task = await this.find(id);
    if (!task) throw noSuchTask(id);
    return task;
  }

  async call(publicId: string): Promise<TaskCall> {
    const { taskId, call: id } = splitCallId(publicId);
    const task = await this.find(taskId);
    const call = task && (findCall(task, id) ?? (await this.timeline.call(task, id)));
    if (!call) throw noSuchCall(publicId);
    return { ...call, taskId };
  }

  async eventAt(taskId: string, revision: number): Promise<LoggedTaskEvent | undefined> {
    const [stored] = await this.log.store.read(taskStream(taskId), revision, 1);
    return stored && this.log.open(taskEvents, stored);
  }

  /** The body that the `ModelRequested` event at that revision sent. Null once erased. */
  async modelRequest(task: TaskSummary, revision: number): Promise<JsonObject | null> {
    const event = revision >= 0 && revision <= task.revision ? await this.eventAt(task.id, revision) : undefined;
    if (event?.type !== "ModelRequested") {
      const found = event ? `is ${event.type}, not ModelRequested` : "does not exist";
      throw new PerdureError("BAD_USER_INPUT", `Revision ${revision} of task ${task.id} ${found}.`);
    }
    if (event.erased) return null;
    const history = new History(this.log, task.id, await this.versions.get(task.agentVersion));
    await history.catchUp(revision);
    return history.prompt ? bodyOf(history.prompt) : null;
  }
}
