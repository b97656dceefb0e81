import { PerdureError } from "../../domain/core/errors.ts";
import { checkLink, orCorrupt, type StreamHead } from "../../domain/log/envelope.ts";
import type { TaskCatalog } from "../../domain/task/events.ts";
import { fold, type Task } from "../../domain/task/task.ts";
import type { Logged } from "../log/encoding.ts";
import type { StoredEvent } from "../log/event-store.ts";
import type { Log } from "../log/log.ts";

export type LoggedTaskEvent = Logged<TaskCatalog>;

/** A task, and the event that it was folded up to. */
export interface Folded {
  task: Task;
  head: StreamHead;
}

export function advance({ domain }: Log, folded: Folded | undefined, event: LoggedTaskEvent): Folded {
  checkLink(folded?.head ?? null, event);
  const task = orCorrupt(event, "the event cannot be applied", () => fold(domain.features, folded?.task, event));
  return { task, head: { id: event.id, revision: event.revision, hash: event.hash } };
}

/** The event with as much of its content as the task's state needs. */
export function forFolding(log: Log, stored: StoredEvent): LoggedTaskEvent | Promise<LoggedTaskEvent> {
  const { quotedInState, quotedInStateIf } = log.traitsOf(stored.type);
  const bare = quotedInState ? undefined : log.peekTaskEvent(stored);
  return bare && !quotedInStateIf?.(bare.data) ? bare : log.openTaskEvent(stored);
}

export function noSuchTask(id: string): PerdureError {
  return new PerdureError("NOT_FOUND", `There is no task ${JSON.stringify(id.slice(0, 80))}.`);
}
