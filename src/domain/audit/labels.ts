import type { TaskKind } from "../task/fork.ts";

/** How a list tells the tasks that did not act on the world here from those that did. */
export const KIND_LABELS: Record<TaskKind, string | undefined> = {
  REAL: undefined,
  REHEARSAL: "dry run",
  IMPORTED: "imported",
  MEMORY: undefined,
};

export interface LabelledCall {
  kind: TaskKind;
  supplied: string | null;
  undoes: string | null;
  undoneBy: string | null;
}

/** What must be said beside a call's status, since `SUCCEEDED` alone reads as an effect that stands. */
export function callLabels({ kind, supplied, undoes, undoneBy }: LabelledCall): string[] {
  const labels = [undoneBy && "undone", undoes && "undo", KIND_LABELS[kind], supplied];
  return [...new Set(labels.flatMap((label) => label || []))];
}
