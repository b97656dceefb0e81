import type { NewChild } from "../../domain/delegation/state.ts";
import type { TaskReader } from "../task/reader.ts";
import type { TaskAtRevision } from "../task/timeline.ts";

/** Lists up to `limit` of the children that a task has requested, after `afterRevision`. */
export async function requestedChildren(
  { timeline }: TaskReader,
  task: TaskAtRevision,
  afterRevision: number,
  limit: number,
): Promise<(NewChild & { revision: number })[]> {
  const children = [];
  for await (const { type, data, revision } of timeline.ofTypes(task, ["ChildRequested"], afterRevision + 1)) {
    if (type === "ChildRequested") children.push({ ...data, revision });
    if (children.length === limit) break;
  }
  return children;
}
