import { taskStream } from "../../domain/log/streams.ts";
import type { Task } from "../../domain/task/task.ts";
import type { StoredEvent } from "../log/event-store.ts";
import type { Feed } from "../log/feed.ts";
import type { Log } from "../log/log.ts";
import { forFolding, noSuchTask } from "./folding.ts";
import type { TaskRepository } from "./repository.ts";

/** Live views of one task. Each runs until its signal aborts. Events that arrive together give one update. */
export class TaskFollower {
  constructor(
    private readonly log: Log,
    private readonly feed: Pick<Feed, "follow">,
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
      for (const stored of events) folded = await this.tasks.advance(id, folded, await forFolding(this.log, stored));
      yield folded.task;
    }
  }
}
