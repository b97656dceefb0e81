import type { SignIn } from "../api/core/auth.ts";
import { Authenticator } from "../api/core/auth.ts";
import type { Services } from "../api/core/services.ts";
import type { Teardown } from "../infra/core/teardown.ts";
import { runUserCode } from "../infra/core/user-code.ts";
import { postgresElection } from "../infra/stores/postgres/election.ts";
import { housekeeping } from "../infra/stores/postgres/housekeeping.ts";
import { PostgresModelSlots } from "../infra/stores/postgres/model-slots.ts";
import { HINTS } from "../projections/engine/projection.ts";
import { Projector } from "../projections/engine/projector.ts";
import { PROJECTIONS } from "../projections/engine/read-models.ts";
import { workQueue } from "../projections/queue/queries.ts";
import { Trail } from "../runtime/audit/trail.ts";
import { Verifier } from "../runtime/audit/verifier.ts";
import { Leadership } from "../runtime/cluster/leadership.ts";
import { startScheduler } from "../runtime/cluster/scheduler.ts";
import { TaskCommands } from "../runtime/task/commands.ts";
import { TaskFollower } from "../runtime/task/follower.ts";
import { ToolExecutor } from "../runtime/tools/executor.ts";
import { TriggerCommands } from "../runtime/triggers/commands.ts";
import type { Tracer } from "../runtime/worker/tracer.ts";
import { Worker } from "../runtime/worker/worker.ts";
import { TaskFiles } from "../runtime/workspaces/snapshots.ts";
import { sweepFolders } from "../runtime/workspaces/sweep.ts";
import type { Background } from "./background.ts";
import { backgroundJobs } from "./background.ts";
import type { Core } from "./core.ts";

export function projectorRole(core: Core, teardown: Teardown): Leadership {
  const leadership = new Leadership("projector", postgresElection(core.sql, core.id), core.logger);
  const projector = new Projector({ ...core, leadership }, PROJECTIONS);
  projector.start();
  teardown.add(() => projector.stop());
  return leadership;
}

export function schedulerRole(background: Background, teardown: Teardown): Leadership {
  const { sql, id, logger } = background;
  const leadership = new Leadership("scheduler", postgresElection(sql, id), logger);
  teardown.add(startScheduler(leadership, [...housekeeping(sql), ...backgroundJobs(background)], logger));
  return leadership;
}

/** The caller starts it, last of all, and drains it first. */
export function workerRole(core: Core, settings: { concurrency: number; tracer: Tracer }, teardown: Teardown): Worker {
  const slots = new PostgresModelSlots({ sql: core.sql, bus: core.bus, process: core.id });
  teardown.add(() => slots.close());
  teardown.add(sweepFolders(core.folders, core));
  const executor = new ToolExecutor(core.limits.toolResultBytes, runUserCode);
  const worker = new Worker({
    ...core,
    ...settings,
    queue: workQueue(core.sql, core.log.store.logId),
    slots,
    executor,
  });
  core.bus.on(HINTS.advanced, worker.wake);
  return worker;
}

export function apiRole(core: Background, signIn: SignIn, teardown: Teardown): Services {
  const trail = new Trail(core);
  teardown.add(() => trail.flush());
  const { log, tasks, feed, limits } = core;
  return {
    ...core,
    files: new TaskFiles(log),
    triggers: new TriggerCommands(core),
    commands: new TaskCommands({ ...core, jsonDepth: limits.jsonDepth }),
    follower: new TaskFollower(log, feed, tasks),
    authenticator: new Authenticator(signIn),
    trail,
    verifier: new Verifier(core),
  };
}
