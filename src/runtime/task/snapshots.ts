import { ownerRefOf } from "../../domain/log/owner.ts";
import type { Log } from "../log/log.ts";
import type { SnapshotStore } from "../log/snapshot-store.ts";
import type { Folded } from "./folding.ts";
import type { HistoryState } from "./history.ts";

/**
 * A task's state at one revision, which spares reading its whole stream. `history` is kept only while it may run again.
 */
export interface TaskSnapshot extends Folded {
  history?: HistoryState | undefined;
}

export type { SnapshotStore };

export const SNAPSHOT_EVERY_EVENTS = 1000;

export function saveSnapshot(store: SnapshotStore, snapshot: TaskSnapshot): Promise<void> {
  const { task } = snapshot;
  return store.put(task.id, ownerRefOf(task), { ...snapshot, task: { ...task, features: [] } });
}

/** The task's snapshot, if this log has its last event. A log that was restored may not. */
export async function snapshotOf(
  store: SnapshotStore | undefined,
  log: Log,
  taskId: string,
): Promise<TaskSnapshot | undefined> {
  const snapshot = await store?.get<TaskSnapshot>(taskId);
  if (!snapshot || (await log.ofTask(taskId, snapshot.head.revision))?.hash !== snapshot.head.hash) return undefined;
  return { ...snapshot, task: { ...snapshot.task, features: log.domain.features } };
}
