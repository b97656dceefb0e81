import { hasCode } from "../../domain/core/errors.ts";
import { taskStream } from "../../domain/log/streams.ts";
import type { Task } from "../../domain/task/task.ts";
import type { Logger } from "../core/logger.ts";
import { Notifier, pause } from "../core/notifier.ts";
import { ArchiveUnavailableError } from "../log/archive-error.ts";
import type { Broadcasts } from "../log/broadcasts.ts";
import type { TaskRepository } from "../task/repository.ts";
import type { Folders } from "./ports.ts";

const SWEEP_MS = 60_000;
/** A disposal is heard of a moment before it can be looked up. */
const DISPOSAL_KNOWN_MS = 1000;

/** An ended task's folder stays while it has the only copy of something. An erasure removes it all the same. */
export async function removeIfDone(folders: Folders, { id, lifecycle, workspace }: Task): Promise<void> {
  if (!lifecycle.ending) return;
  const isKept = !lifecycle.erased && ((await folders.holdsLeftOut(id)) ?? Boolean(workspace?.snapshot?.skipped));
  if (!isKept) await folders.remove(id);
}

/** Removes this machine's folders of tasks that ended elsewhere, or while nobody held them. Gives the function that stops. */
export function sweepFolders(
  folders: Folders,
  { tasks, broadcasts, logger }: { tasks: TaskRepository; broadcasts: Broadcasts; logger: Logger },
): () => Promise<void> {
  const stopping = new AbortController();
  const notifier = new Notifier(tasks.log.clock);
  broadcasts.on("TaskErased", notifier.notify);
  broadcasts.on(
    "SegmentDisposed",
    () => void pause(tasks.log.clock, DISPOSAL_KNOWN_MS, stopping.signal).then(notifier.notify),
  );
  const sweepOne = async (id: string) => {
    if ((await tasks.log.retirementOf(taskStream(id)))?.isDisposed) return folders.remove(id);
    const loaded = await tasks.log.unlessDamaged(() => tasks.load(id));
    if (loaded) await removeIfDone(folders, loaded.task);
  };
  const sweep = async () => {
    for (const id of await folders.taskIds()) {
      if (stopping.signal.aborted) return;
      // A task that cannot be read for now must not keep the folders after it.
      await sweepOne(id).catch((error) =>
        error instanceof ArchiveUnavailableError ? undefined : Promise.reject(error),
      );
    }
  };
  const loop = async () => {
    while (!stopping.signal.aborted) {
      await sweep().catch((err) => hasCode(err, "UNAVAILABLE") || logger.warn({ err }, "Cannot clear old workspaces"));
      await notifier.wait(SWEEP_MS, stopping.signal);
    }
  };
  const running = loop();
  return () => {
    stopping.abort();
    return running;
  };
}
