import type { NewChild } from "../../domain/delegation/state.ts";
import { ofType } from "../../domain/task/events.ts";
import type { TaskReader } from "../task/reader.ts";
import type { Range, TaskAtRevision } from "../task/timeline.ts";

/** Lists the children that a task has requested in that range. */
export async function requestedChildren(
  { timeline }: TaskReader,
  task: TaskAtRevision,
  range: Range,
): Promise<(NewChild & { revision: number })[]> {
  const requests = await timeline.select(task, range, "children", ofType("ChildRequested"));
  return requests.map(({ data, revision }) => ({ ...data, revision }));
}
