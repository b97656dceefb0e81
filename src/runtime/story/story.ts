import { billedUsageOf } from "../../domain/agent/billing.ts";
import { isCallEvent, requestsCalls } from "../../domain/task/calls.ts";
import type { TaskEvent } from "../../domain/task/events.ts";
import type { Task } from "../../domain/task/task.ts";
import type { Log } from "../log/log.ts";
import { type CallCourse, callCourses } from "../task/call-courses.ts";
import type { TaskReader } from "../task/reader.ts";
import type { Range } from "../task/timeline.ts";

/** One event that a task's story tells, without its content, and the calls that it asked for. */
export interface StoryEntry {
  task: Task;
  event: TaskEvent;
  calls: CallCourse[];
}

export async function storyOf(
  { log, reader }: { log: Log; reader: TaskReader },
  task: Task,
  range: Range,
): Promise<StoryEntry[]> {
  const events = await reader.timeline.select(task, range, "story", (event): event is TaskEvent => isTold(log, event));
  const requests = events.filter((event) => requestsCalls(event) || event.type === "UndoRequested");
  const calls = await callCourses(
    reader,
    task,
    requests.map(({ revision }) => revision),
  );
  return events.map((event) => ({ task, event, calls: calls.get(event.revision) ?? [] }));
}

/** What happens to a call is told with the entry that asked for it, unless it comes after the call has ended. */
function isTold(log: Log, event: TaskEvent): boolean {
  if (isCallEvent(event)) return event.type === "UndoRequested" || event.type === "LateOutcomeArrived";
  const { housekeeping, minor, minorIf } = log.traitsOf(event.type);
  return !housekeeping && !minor && !minorIf?.(event.data);
}

/** What the event adds to the task's usage: a model call, or all that a child spent. */
export function spendingIn(event: TaskEvent) {
  return event.type === "ChildEnded" ? event.data.usage : billedUsageOf(event)?.usage;
}
