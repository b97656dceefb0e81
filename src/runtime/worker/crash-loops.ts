import { isOpen } from "../../domain/task/calls.ts";
import { mustRunAlone } from "../../domain/task/claim.ts";
import type { TaskRepository } from "../task/repository.ts";
import type { DueTask } from "./queue.ts";

const ISOLATION_MS = 5000;

/** The tasks that may be what killed their last two workers. Those that were running tool code come first. */
export async function crashLoopingAmong(due: DueTask[], tasks: TaskRepository): Promise<DueTask[]> {
  const orphans = due.filter(({ owner }) => owner !== null);
  // A task that cannot be loaded says why when it is claimed.
  const loaded = await Promise.all(orphans.map(({ taskId }) => tasks.load(taskId).catch(() => undefined)));
  const crashLooping = orphans.flatMap((orphan, index) => {
    const task = loaded[index]?.task;
    return task?.claim.worker === orphan.owner && mustRunAlone(task.claim)
      ? [{ orphan, inTool: task.calls.some(isOpen) }]
      : [];
  });
  return crashLooping.sort((a, b) => Number(b.inTool) - Number(a.inTool)).map(({ orphan }) => orphan);
}

/** Two crashes in a row make every task in flight look crash-looping, so they share a bounded time alone. */
export function timeAloneMs(crashLooping: number): number {
  return ISOLATION_MS / crashLooping;
}
