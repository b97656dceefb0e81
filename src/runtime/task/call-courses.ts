import { evolveSpans, type Span } from "../../domain/task/call-spans.ts";
import { type Call, canStillChange, isCallEvent, isOpen } from "../../domain/task/calls.ts";
import { kindOf } from "../../domain/task/fork.ts";
import type { Task } from "../../domain/task/task.ts";
import { PAGE_EVENTS } from "../log/pages.ts";
import type { TaskCall, Timeline } from "./timeline.ts";

/** A call, with what its time went to and the revisions of the events about it. */
export interface CallCourse extends TaskCall {
  spans: readonly Span[];
  revisions: readonly number[];
}

/**
 * Follows the calls that were asked for at these revisions, and gives them by revision. It reads only until they are
 * settled, so its cost does not depend on how long the task is.
 */
export async function callCourses(
  reader: { timeline: Timeline; undosOf(task: Task): Promise<Map<string, string>> },
  task: Task,
  requests: readonly number[],
): Promise<Map<number, CallCourse[]>> {
  const byRequest = new Map<number, CallCourse[]>(requests.map((revision) => [revision, []]));
  const sorted = [...byRequest.keys()].sort((a, b) => a - b);
  if (sorted.length === 0) return byRequest;
  // A call that could change until the end is still in the task's state, which spares reading that far.
  const kept = new Map(task.calls.map((call) => [call.id, call]));
  const isUnsettled = (call: Call) => isOpen(call) || (canStillChange(call) && !kept.has(call.id));
  const courses = new Map<string, { call: Call } & Pick<CallCourse, "spans" | "revisions">>();
  let next = 0;
  for (let from = sorted[0]; from !== undefined; from = sorted[++next]) {
    for await (const { event, calls } of reader.timeline.scan(task, from)) {
      const wanted = calls.filter(({ requestRevision }) => byRequest.has(requestRevision));
      for (const call of wanted) {
        const { call: before, spans = [], revisions = [] } = courses.get(call.id) ?? {};
        const isAbout = (isCallEvent(event) || event.type === "WaitBegan") && event.data.call === call.id;
        if (call === before && !isAbout) continue;
        courses.set(call.id, {
          call,
          spans: evolveSpans(spans, call, event),
          revisions: isAbout ? [...revisions, event.revision] : revisions,
        });
      }
      if (event.revision === sorted[next + 1]) next++;
      const isNextFar = (sorted[next + 1] ?? Infinity) > event.revision + PAGE_EVENTS;
      if (isNextFar && !wanted.some(isUnsettled)) break;
    }
  }
  const undos = await reader.undosOf(task);
  for (const [id, { call, ...course }] of courses) {
    const shown = { ...(kept.get(id) ?? call), taskId: task.id, kind: kindOf(task), undoneBy: undos.get(id) };
    byRequest.get(call.requestRevision)?.push({ ...shown, ...course });
  }
  return byRequest;
}
