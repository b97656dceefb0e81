import type { Routes } from "../../api/transport/server.ts";
import { memoize } from "../../domain/core/memoize.ts";
import type { Teardown } from "../../infra/core/teardown.ts";
import { postgresCursor } from "../../infra/stores/postgres/cursor.ts";
import { postgresCandidates, postgresElection } from "../../infra/stores/postgres/election.ts";
import { housekeeping } from "../../infra/stores/postgres/housekeeping.ts";
import { postgresWorkQueue } from "../../infra/stores/postgres/work-queue.ts";
import { LIVE_SCHEMA } from "../../projections/engine/projection.ts";
import { Projector } from "../../projections/engine/projector.ts";
import { QUEUE_HINT } from "../../projections/queue/projection.ts";
import type { AgentTracer } from "../../runtime/agent/tracer.ts";
import { Leadership } from "../../runtime/cluster/leadership.ts";
import { type Job, startScheduler } from "../../runtime/cluster/scheduler.ts";
import { reactorJob } from "../../runtime/log/reactor.ts";
import type { QueueRequest } from "../../runtime/worker/queue.ts";
import { Worker } from "../../runtime/worker/worker.ts";
import type { Core } from "./core.ts";
import type { Scoped, Wired } from "./feature.ts";

export function projectorRole(core: Core, partitions: number, teardown: Teardown): Projector {
  const projector = new Projector({ ...core, candidates: postgresCandidates(core.sql) }, partitions);
  projector.start();
  teardown.add(() => projector.stop());
  return projector;
}

export function schedulerRole(app: Wired, teardown: Teardown): Leadership {
  const { sql, id } = app;
  const leadership = new Leadership("scheduler", postgresElection(sql, id), app);
  teardown.add(startScheduler(leadership, [...housekeeping(sql), ...backgroundJobs(app)], app));
  return leadership;
}

export function backgroundJobs(app: Wired): Job[] {
  const { wirings, sql, log } = app;
  const reactions = async () => (await Promise.all(wirings.map((wiring) => wiring.reactions?.() ?? []))).flat();
  return [
    reactorJob(app, postgresCursor(sql, log.id, "reactions"), reactions),
    ...wirings.flatMap((wiring) => wiring.jobs?.() ?? []),
  ];
}

declare module "./feature.ts" {
  interface Wiring {
    concurrencyOf?: QueueRequest["concurrencyOf"];
    /** Called once in a process that has the role worker. */
    onWorker?(): void;
  }
}

/** What a worker needs from the features. */
export function workerHooks(app: Wired, tracer: AgentTracer) {
  const forRuns = memoize(({ tasks, wirings }: Scoped) => ({
    tasks,
    features: wirings.flatMap((wiring) => wiring.worker?.(tracer) ?? []),
  }));
  return {
    boundTo: (tenantRef: string | null) => forRuns(app.servicesFor({ tenantRef })),
    concurrencyOf: app.wirings.find(({ concurrencyOf }) => concurrencyOf)?.concurrencyOf ?? (async () => undefined),
  };
}

export const routesOf = ({ wirings }: Wired): Routes => Object.assign({}, ...wirings.map(({ routes }) => routes));

/** Creates the worker. The caller starts it after everything else, and drains it first. */
export function workerRole(app: Wired, settings: { concurrency: number; tracer: AgentTracer }): Worker {
  const queue = postgresWorkQueue(app.sql, LIVE_SCHEMA, app.log.id);
  const worker = new Worker({ ...app, ...settings, ...workerHooks(app, settings.tracer), queue });
  app.bus.on(QUEUE_HINT, worker.wake);
  for (const wiring of app.wirings) wiring.onWorker?.();
  return worker;
}
