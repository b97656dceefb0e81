import { PAUSE_CAUSES, WAIT_REASONS } from "../../domain/task/events.ts";
import type { GaugeSource } from "../../infra/telemetry/metrics.ts";
import { longestWaitMs } from "../../projections/queue/queries.ts";
import { countCapped, pausedByCause, waitingByReason } from "../../projections/tasks/attention.ts";
import type { Core } from "../core/core.ts";

/** A series that is there at zero lets an alert see its first rise. */
const withZeros = (names: readonly string[], counts: Record<string, number>) =>
  Object.fromEntries(names.map((name) => [name, counts[name] ?? 0]));

export function taskGauges({ readModels, sql, clock }: Pick<Core, "readModels" | "sql" | "clock">): GaugeSource[] {
  // One after another, so that a scrape takes one connection for them.
  const measure: GaugeSource = async () => [
    {
      name: "queue_wait_seconds",
      help: "How long the longest-waiting task that is due has had no worker.",
      value: (await longestWaitMs(sql, clock.now())) / 1000,
    },
    {
      name: "tasks_paused",
      help: "Paused tasks, by the cause of the pause.",
      label: "cause",
      values: withZeros(PAUSE_CAUSES, await pausedByCause(readModels)),
    },
    {
      name: "tasks_waiting",
      help: "Open tasks, by each thing that they wait for.",
      label: "reason",
      values: withZeros(WAIT_REASONS, await waitingByReason(readModels)),
    },
    { name: "tasks_capped", help: "Tasks that wait for room under a spend cap.", value: await countCapped(readModels) },
  ];
  return [measure];
}
