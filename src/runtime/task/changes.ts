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
  /** The event where it is stored. Use its stream and revision to find it again. */
  stored: StoredEvent;
  /** Its revision counts from the task's start, so in a fork it includes the events that the fork inherits. */
  event: LoggedTaskEvent;
  task: Task;
}

/**
 * Folds tasks along the whole log in bounded memory. A task that has dropped out is loaded again from its stream. Folders
 * that are given the same event from a feed share the work.
 */
export class ChangeFolder {
  private readonly cache: FoldCache;

  constructor(
    private readonly log: Log,
    private readonly tasks: TaskRepository,
    cacheSize: number,
  ) {
    this.cache = new FoldCache(cacheSize);
  }

  /** Undefined for an event that is not a task's. It makes no promise where the work has been done already. */
  fold(own: StoredEvent): TaskChange | undefined | Promise<TaskChange> {
    const id = taskIdOf(own.stream);
    if (id === undefined) return undefined;
    const state = own.source?.state as Task | undefined;
    if (state) own.folded ??= { stored: own, event: this.log.peekTaskEvent(own), task: state } satisfies TaskChange;
    own.folded ??= this.foldAnew(id, own).catch((error) => {
      own.folded = undefined;
      throw error;
    });
    const known = own.folded as TaskChange | Promise<TaskChange>;
    return known instanceof Promise ? known.then(this.remember) : this.remember(known);
  }

  private readonly remember = (change: TaskChange): TaskChange => {
    this.cache.set({ task: change.task, head: change.event });
    return change;
  };

  private async foldAnew(id: string, own: StoredEvent): Promise<TaskChange> {
    const stored = asContinued(own);
    const event = await forFolding(this.log, stored);
    const cached = this.cache.get(id);
    const isErasure = stored.type === "TaskErased";
    // A stream's first event follows nothing in the cache, which may hold a disposed task of the same id.
    const isNext = own.revision > 0 && cached?.head.revision === stored.revision - 1 && !isErasure;
    const before = isNext
      ? cached
      : stored.revision === 0
        ? undefined
        : await this.tasks.loadOfAnyAgent(id, stored.revision - 1, isErasure);
    const change = { stored: own, event, task: advance(this.log, before, event).task };
    own.folded = change;
    return change;
  }
}

/** Each task that changed, as the last of the changes left it. */
export function latestTasks(changes: readonly TaskChange[]): Task[] {
  return [...new Map(changes.map(({ task }) => [task.id, task])).values()];
}
