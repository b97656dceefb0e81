import { PerdureError } from "../../domain/core/errors.ts";
import { checkLink, orDamaged, type StreamHead } from "../../domain/log/envelope.ts";
import { isQuoted, QUOTED_EVENTS, taskEvents } from "../../domain/task/all-events.ts";
import { evolve, type Task } from "../../domain/task/task.ts";
import type { StoredEvent } from "../log/event-store.ts";
import type { Log, Logged } from "../log/log.ts";

export type LoggedTaskEvent = Logged<typeof taskEvents>;

/** A task, and the event that it was folded up to. */
export interface Folded {
  task: Task;
  head: StreamHead;
}

export function advance(folded: Folded | undefined, event: LoggedTaskEvent): Folded {
  checkLink(folded?.head ?? null, event);
  const task = orDamaged(event, "the event cannot be applied", () => evolve(folded?.task, event));
  return { task, head: { id: event.id, revision: event.revision, hash: event.hash } };
}

/** The event with as much of its content as the task's state needs. */
export function forFolding(log: Log, stored: StoredEvent): LoggedTaskEvent | Promise<LoggedTaskEvent> {
  const bare = QUOTED_EVENTS.has(stored.type) ? undefined : log.peek(taskEvents, stored);
  return bare && !isQuoted(bare) ? bare : log.open(taskEvents, stored);
}

export function noSuchTask(id: string): PerdureError {
  return new PerdureError("NOT_FOUND", `There is no task ${JSON.stringify(id.slice(0, 80))}.`);
}
