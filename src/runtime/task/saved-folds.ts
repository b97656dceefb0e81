import type { EventLog } from "../log/event-log.ts";
import type { Folded } from "./folding.ts";
import type { HistoryState } from "./history.ts";

/** What spares a long task the reading of its whole stream. `history` is kept only while it may run again. */
export interface SavedFold extends Folded {
  history?: HistoryState | undefined;
}

/** Disposable. It gives back only what this same build has put there, unchanged. */
export interface FoldStore {
  get(taskId: string): Promise<SavedFold | undefined>;
  put(saved: SavedFold): Promise<void>;
}

export const SAVE_EVERY_EVENTS = 1000;

/** The saved fold, if this log has its last event. A log that was restored may not. */
export async function savedFoldOf(
  folds: FoldStore | undefined,
  log: EventLog,
  taskId: string,
): Promise<SavedFold | undefined> {
  const saved = await folds?.get(taskId);
  return saved && (await log.ofTask(taskId, saved.tip.revision))?.hash === saved.tip.hash ? saved : undefined;
}
