import type { Log } from "../log/log.ts";
import type { Folded } from "./folding.ts";
import type { HistoryState } from "./history.ts";

/**
 * A task's state at one revision, which spares reading its whole stream. `history` is kept only while it may run again.
 */
export interface TaskSnapshot extends Folded {
  history?: HistoryState | undefined;
}

/** A cache that may be lost at any time. It gives back only what this same build has put there, unchanged. */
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
  const snapshot = await store?.get(taskId);
  if (!snapshot || (await log.ofTask(taskId, snapshot.head.revision))?.hash !== snapshot.head.hash) return undefined;
  return { ...snapshot, task: { ...snapshot.task, features: log.domain.features } };
}
