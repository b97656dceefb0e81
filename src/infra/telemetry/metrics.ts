import { collectDefaultMetrics, Gauge, Registry } from "prom-client";
import type { Health } from "../../runtime/cluster/health.ts";
import { SYSTEM_CLOCK } from "../../runtime/core/clock.ts";
import { withDeadline } from "../../runtime/core/deadline.ts";
import type { Change } from "../../runtime/task/repository.ts";
import { taskMetrics } from "./task-metrics.ts";

/** Measures a feature's gauges at each scrape. A name gets the prefix `perdure_`. */
export type GaugeSource = () => Promise<
  ({ name: string; help: string } & ({ value: number } | { label: string; values: Record<string, number> }))[]
>;

const MEASURE_MS = 2000;

let ofProcess: Registry | undefined;

/** Prometheus metrics: counters of what this process stored, and gauges that are measured at each scrape. */
export class Metrics {
  readonly observe: (change: Change) => void;
  private readonly registry = new Registry();
  private readonly sources: GaugeSource[] = [];

  constructor() {
    this.observe = taskMetrics(this.registry);
    if (!ofProcess) {
      ofProcess = new Registry();
      collectDefaultMetrics({ register: ofProcess });
    }
  }

  addGauges(sources: GaugeSource[]): void {
    this.sources.push(...sources);
  }

  /** What could not be measured is left out, rather than shown as zero. */
  async render({ stores, queue, readModels, damagedStreams, running, isLeader, projects }: Health): Promise<string> {
    const measured = new Registry();
    const gauge = (name: string, help: string, label: string, values: Record<string, number | boolean>) => {
      const metric = new Gauge({ name: `perdure_${name}`, help, labelNames: [label], registers: [measured] });
      for (const [key, value] of Object.entries(values)) metric.set({ [label]: key }, Number(value));
    };
    const byProjection = (value: (model: (typeof readModels)[number]) => number | boolean) =>
      Object.fromEntries(readModels.map((model) => [model.name, value(model)]));
    gauge("store_up", "Whether the store answers this process.", "store", {
      postgres: !stores.postgres,
      log: !stores.log,
    });
    gauge(
      "queue_depth",
      "Tasks in the queue: due and without a worker, held by one, or due later.",
      "state",
      queue ?? {},
    );
    gauge(
      "projection_lag_seconds",
      "Age of the oldest event not yet projected.",
      "projection",
      byProjection((model) => model.lagSeconds),
    );
    gauge(
      "projection_stopped",
      "Whether the projection has failed.",
      "projection",
      byProjection((model) => model.problem !== null),
    );
    gauge("leader", "Whether this process leads the role.", "role", isLeader);
    gauge("projection_leader", "Whether this process leads a part of the group of read models.", "group", projects);
    new Gauge({ name: "perdure_tasks_running", help: "Tasks that this process holds.", registers: [measured] }).set(
      running,
    );
    if (damagedStreams !== undefined) {
      const help = "Streams that cannot be read, and have been set aside.";
      new Gauge({ name: "perdure_damaged_streams", help, registers: [measured] }).set(damagedStreams);
    }
    const measure = (source: GaugeSource) => withDeadline(SYSTEM_CLOCK, MEASURE_MS, undefined, source).catch(() => []);
    for (const each of stores.log ? [] : (await Promise.all(this.sources.map(measure))).flat()) {
      if ("label" in each) gauge(each.name, each.help, each.label, each.values);
      else new Gauge({ name: `perdure_${each.name}`, help: each.help, registers: [measured] }).set(each.value);
    }
    return Registry.merge([measured, this.registry, ...(ofProcess ? [ofProcess] : [])]).metrics();
  }
}
