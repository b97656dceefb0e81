import { isDryRun } from "./fork.ts";
import type { Task } from "./task.ts";

/** How much of its agent version a worker must have, to do what is left of a task. */
export type Needs = "everything" | "tools" | "nothing";

/**
 * A rehearsal makes do with what there is, and a model that is missing pauses it with the cause. A task that has ended
 * must still tell its parent and stop its children, whatever has been deployed since.
 */
export function needsOf(task: Task): Needs {
  if (isDryRun(task)) return "nothing";
  if (!task.lifecycle.ending) return "everything";
  return task.undo.active ? "tools" : "nothing";
}

/** A worker can take all the tasks that have the same key, or none of them. */
export function needsKey(task: Task): string {
  return { everything: task.agentVersion, tools: `${task.agentVersion} tools`, nothing: "" }[needsOf(task)];
}
