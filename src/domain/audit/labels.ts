import type { TaskKind } from "../task/fork.ts";

/** The labels by which a list marks the tasks that had no real effects in this deployment. */
export const KIND_LABELS: Record<TaskKind, string | undefined> = {
  REAL: undefined,
  REHEARSAL: "dry run",
  IMPORTED: "imported",
  MEMORY: undefined,
  OBSERVED: "observed",
};

interface LabelledCall {
  kind: TaskKind;
  supplied?: string | null;
  undoes?: string | null;
  undoneBy?: string | null;
}

/** The labels to show beside a call's status, since `SUCCEEDED` alone suggests a real effect that still stands. */
export function callLabels({ kind, supplied, undoes, undoneBy }: LabelledCall): string[] {
  const isReported = kind === "OBSERVED" || supplied === "reported";
  const labels = [
    undoneBy && "undone",
    undoes && "undo",
    KIND_LABELS[kind],
    isReported ? "reported by the caller" : supplied,
  ];
  return [...new Set(labels.flatMap((label) => label || []))];
}
