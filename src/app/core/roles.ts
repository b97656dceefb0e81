import type { Teardown } from "../../infra/core/teardown.ts";
import { postgresCursor } from "../../infra/stores/postgres/cursor.ts";
import { postgresElection } from "../../infra/stores/postgres/election.ts";
import { housekeeping } from "../../infra/stores/postgres/housekeeping.ts";
import { postgresWorkQueue } from "../../infra/stores/postgres/work-queue.ts";
import { HINTS, LIVE_SCHEMA } from "../../projections/engine/projection.ts";
import { Projector } from "../../projections/engine/projector.ts";
import type { AgentTracer } from "../../runtime/agent/tracer.ts";
import { Leadership } from "../../runtime/cluster/leadership.ts";
import { type Job, startScheduler } from "../../runtime/cluster/scheduler.ts";
import { reactorJob } from "../../runtime/log/reactor.ts";
import type { WorkerFeature } from "../../runtime/worker/feature.ts";
import { Worker } from "../../runtime/worker/worker.ts";
import type { Core } from "./core.ts";
import type { Wired } from "./feature.ts";

export function projectorRole(core: Core, teardown: Teardown): Leadership {
  const leadership = new Leadership("projector", postgresElection(core.sql, core.id), core);
  const projector = new Projector({ ...core, leadership }, core.projections);
  projector.start();
  teardown.add(() => projector.stop());
  return leadership;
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

export function workerFeatures({ wirings }: Wired, tracer: AgentTracer): WorkerFeature[] {
  return wirings.flatMap((wiring) => wiring.worker?.(tracer) ?? []);
}

/** Creates the worker. The caller starts it after everything else, and drains it first. */
export function workerRole(app: Wired, settings: { concurrency: number; tracer: AgentTracer }): Worker {
  const features = workerFeatures(app, settings.tracer);
  const queue = postgresWorkQueue(app.sql, LIVE_SCHEMA, app.log.id);
  const worker = new Worker({ ...app, ...settings, features, queue });
  app.bus.on(HINTS.advanced, worker.wake);
  return worker;
}
