import type { OutcomesFragment } from "../api/operations.ts";
import { sum } from "../components/format.ts";

/** Every tile, plot and table takes its figures from here, so that they agree. */
export function figuresOf(rows: OutcomesFragment[]) {
  const total = (pick: (row: OutcomesFragment) => number) => sum(rows.map(pick));
  const costs = rows.flatMap(({ totalCostUsd }) => totalCostUsd ?? []);
  return {
    started: total(({ tasks }) => tasks),
    completed: total(({ completed }) => completed),
    failed: total(({ failed }) => failed),
    // The causes are those of the tasks that failed and of those that paused themselves.
    pausedItself: total(({ failures, failed }) => sum(failures.map(({ count }) => count)) - failed),
    open: total(({ tasks, completed, failed, cancelled }) => tasks - completed - failed - cancelled),
    costUsd: costs.length > 0 ? sum(costs) : null,
  };
}

export type Figures = ReturnType<typeof figuresOf>;
