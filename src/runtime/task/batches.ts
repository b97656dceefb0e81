import { chunksOf } from "../../domain/core/lists.ts";
import type { TaskEvent } from "../../domain/task/events.ts";
import { fold, type Task } from "../../domain/task/task.ts";
import { COMMAND_DEADLINE_MS } from "../core/retry.ts";
import type { Folded } from "./folding.ts";
import type { TaskRepository } from "./repository.ts";

const EVENTS_FOR_AN_APPEND = 300;

/** Appends more events than one append may hold, to a task or as a new one. */
export async function saveInBatches(tasks: TaskRepository, from: Folded | undefined, all: TaskEvent[]): Promise<void> {
  let { task, head = null } = from ?? {};
  for (const events of chunksOf(all, EVENTS_FOR_AN_APPEND)) {
    task = events.reduce<Task | undefined>((each, event) => fold(tasks.log.domain.features, each, event), task);
    if (task) head = (await tasks.save(head, { task, events }, COMMAND_DEADLINE_MS)).at(-1) ?? null;
  }
}
