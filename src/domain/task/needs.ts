import { isDryRun } from "./fork.ts";
import type { Task } from "./task.ts";

/** How much of its agent version a worker must have, to do what is left of a task. */
export type Needs = "everything" | "tools" | "nothing";

/**
 * A dry run works with whatever is deployed, and pauses if its model is missing. A task that has ended must still
 * report to its parent and stop its children, whatever has been deployed since.
 */
export function needsOf(task: Task): Needs {
  if (isDryRun(task) || task.observed) return "nothing";
  if (!task.lifecycle.ending) return "everything";
  return task.undo.active ? "tools" : "nothing";
}

/** A worker can take all the tasks that have the same key, or none of them. */
export function needsKey(task: Task): string {
  return { everything: task.agentVersion, tools: `${task.agentVersion} tools`, nothing: "" }[needsOf(task)];
}
