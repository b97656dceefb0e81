import { taskIdOf } from "../../domain/log/streams.ts";
import type { Task } from "../../domain/task/task.ts";
import type { StoredEvent } from "../log/event-store.ts";
import { asContinued } from "../log/fork-streams.ts";
import type { Log } from "../log/log.ts";
import { FoldCache } from "./fold-cache.ts";
import { advance, forFolding, type LoggedTaskEvent } from "./folding.ts";
import type { TaskRepository } from "./repository.ts";

/** An event, and its task right after it. */
export interface TaskChange {
  stored: StoredEvent;
  event: LoggedTaskEvent;
  task: Task;
}

/** Folds tasks along the whole log in bounded memory. A task that has dropped out is loaded again from its stream. */
export class ChangeFolder {
  private readonly folds: FoldCache;

  constructor(
    private readonly log: Log,
    private readonly tasks: TaskRepository,
    tasksHeld: number,
  ) {
    this.folds = new FoldCache(tasksHeld);
  }

  /** Undefined for an event that is not a task's. */
  async fold(own: StoredEvent): Promise<TaskChange | undefined> {
    const id = taskIdOf(own.stream);
    if (id === undefined) return undefined;
    const stored = asContinued(own);
    const event = await forFolding(this.log, stored);
    const held = this.folds.get(id);
    const anew = stored.type === "TaskErased";
    const isNext = held?.head.revision === stored.revision - 1 && !anew;
    const before = isNext
      ? held
      : stored.revision === 0
        ? undefined
        : await this.tasks.load(id, stored.revision - 1, anew);
    const folded = advance(this.log, before, event);
    this.folds.set(folded);
    return { stored: own, event, task: folded.task };
  }
}

/** Each task that changed, as the last of the changes left it. */
export function latestTasks(changes: readonly TaskChange[]): Task[] {
  return [...new Map(changes.map(({ task }) => [task.id, task])).values()];
}
