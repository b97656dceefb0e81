import { type Call, wasSimulated } from "../../domain/task/calls.ts";
import type { Task } from "../../domain/task/task.ts";
import { undosAmong } from "../../domain/task/undo.ts";
import type { AgentReader } from "../agent/reader.ts";
import { mayHaveActed } from "../agent/repeats.ts";
import type { Log } from "../log/log.ts";
import type { TaskCall } from "../task/timeline.ts";

interface Dependencies {
  reader: AgentReader;
  log: Log;
}

/** The task that this one is a live fork of. A child counts as its topmost ancestor does. */
export async function originalOf({ reader, log }: Dependencies, task: Task): Promise<string | undefined> {
  const { rootId } = task;
  const root = rootId === null ? task : await log.unlessDamaged(() => reader.find(rootId));
  return root?.fork?.tools === "LIVE" ? root.fork.parent?.id : undefined;
}

/**
 * The calls to a tool that may have had an effect in a task, its children or the tasks that it was forked from, newest
 * first. Their arguments do not matter, since a fork's model may word the same thing differently.
 */
export async function callsInFamily(
  { reader, log }: Dependencies,
  taskId: string,
  tool: string | null,
): Promise<TaskCall[]> {
  const found: TaskCall[] = [];
  const family = new Set([taskId]);
  // The set grows during the loop, so the relatives of relatives are visited too.
  for (const id of family) {
    await log.unlessDamaged(async () => {
      const [task, past] = await Promise.all([reader.find(id), reader.past.of(id)]);
      for (const relative of past.relatives) family.add(relative);
      const calls = [...past.calls.values()];
      const undos = undosAmong(calls);
      // What a fork inherits is found in its parent.
      const isOwn = ({ outcomeRevision }: Call) => (outcomeRevision ?? Infinity) > (task?.fork?.parent?.revision ?? -1);
      const acted = calls.filter((each) => each.tool === tool && mayHaveActed(each) && !wasSimulated(each));
      for (const call of acted.filter(isOwn)) found.push({ ...call, taskId: id, undoneBy: undos.get(call.id) });
    });
  }
  return found.sort((a, b) => b.requestedAt - a.requestedAt);
}
