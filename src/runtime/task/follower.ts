import { taskStream } from "../../domain/log/streams.ts";
import type { Task } from "../../domain/task/task.ts";
import { tenantOfEvent } from "../log/codec.ts";
import type { Position, StoredEvent } from "../log/event-store.ts";
import type { Feed } from "../log/feed.ts";
import type { Log } from "../log/log.ts";
import { ChangeFolder, latestTasks, type TaskChange } from "./changes.ts";
import { advance, forFolding, noSuchTask } from "./folding.ts";
import type { TaskRepository } from "./repository.ts";

const CACHED_TASKS = 1000;

/** Live views of tasks. Each runs until its signal aborts. Events that arrive together give one update. */
export class TaskFollower {
  constructor(
    private readonly log: Log,
    private readonly feed: Pick<Feed, "follow" | "followAll">,
    private readonly tasks: TaskRepository,
  ) {}

  async *events(taskId: string, afterRevision: number, signal: AbortSignal): AsyncGenerator<StoredEvent> {
    if (!(await this.tasks.load(taskId, 0))) throw noSuchTask(taskId);
    for await (const events of this.feed.follow(taskStream(taskId), afterRevision + 1, signal)) yield* events;
  }

  async *task(id: string, signal: AbortSignal): AsyncGenerator<Task> {
    let folded = await this.tasks.load(id);
    if (!folded) throw noSuchTask(id);
    yield folded.task;
    for await (const events of this.feed.follow(taskStream(id), folded.head.revision + 1, signal)) {
      for (const stored of events) folded = advance(this.log, folded, await forFolding(this.log, stored));
      if (events.some(({ type }) => type === "TaskErased"))
        folded = (await this.tasks.load(id, folded.head.revision, true)) ?? folded;
      yield folded.task;
    }
  }

  async *tasksAfter(position: Position, signal: AbortSignal): AsyncGenerator<Task> {
    const folder = new ChangeFolder(this.log, this.tasks, CACHED_TASKS);
    for await (const events of this.feed.followAll(position, signal)) {
      const changes: TaskChange[] = [];
      for (const stored of events) {
        const change =
          (await this.isInScope(stored)) && (await this.log.unlessDamaged(async () => folder.fold(stored)));
        if (change) changes.push(change);
      }
      yield* latestTasks(changes).filter((task) => this.tasks.shows(task));
    }
  }

  private async isInScope(stored: StoredEvent): Promise<boolean> {
    const { scope } = this.log;
    if (!scope) return true;
    return tenantOfEvent(stored) === scope.tenantRef && (!scope.user || this.log.covers(stored.stream));
  }
}
