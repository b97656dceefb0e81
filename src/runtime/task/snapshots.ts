import type { Log } from "../log/log.ts";
import type { Folded } from "./folding.ts";
import type { HistoryState } from "./history.ts";

/** What spares a long task the reading of its whole stream. `history` is kept only while it may run again. */
export interface TaskSnapshot extends Folded {
  history?: HistoryState | undefined;
}

/** Disposable. It gives back only what this same build has put there, unchanged. */
export interface SnapshotStore {
  get(taskId: string): Promise<TaskSnapshot | undefined>;
  put(saved: TaskSnapshot): Promise<void>;
}

export const SNAPSHOT_EVERY_EVENTS = 1000;

/** The saved fold, if this log has its last event. A log that was restored may not. */
export async function snapshotOf(
  folds: SnapshotStore | undefined,
  log: Log,
  taskId: string,
): Promise<TaskSnapshot | undefined> {
  const saved = await folds?.get(taskId);
  return saved && (await log.ofTask(taskId, saved.head.revision))?.hash === saved.head.hash ? saved : undefined;
}
