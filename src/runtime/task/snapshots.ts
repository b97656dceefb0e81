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
  put(snapshot: TaskSnapshot): Promise<void>;
}

export const SNAPSHOT_EVERY_EVENTS = 1000;

export function saveSnapshot(store: SnapshotStore, snapshot: TaskSnapshot): Promise<void> {
  return store.put({ ...snapshot, task: { ...snapshot.task, features: [] } });
}

/** The task's snapshot, if this log has its last event. A log that was restored may not. */
export async function snapshotOf(
  store: SnapshotStore | undefined,
  log: Log,
  taskId: string,
): Promise<TaskSnapshot | undefined> {
  const saved = await store?.get(taskId);
  if (!saved || (await log.ofTask(taskId, saved.head.revision))?.hash !== saved.head.hash) return undefined;
  return { ...saved, task: { ...saved.task, features: log.domain.features } };
}
