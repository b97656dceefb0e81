import { randomBytes } from "node:crypto";
import { messageOf } from "../../domain/core/errors.ts";
import { DOMAIN } from "../../domain/features.ts";
import type { DataFolder } from "../../infra/core/data-folder.ts";
import type { Environment } from "../../infra/core/environment.ts";
import type { Teardown } from "../../infra/core/teardown.ts";
import { databaseClock } from "../../infra/stores/postgres/clock.ts";
import { PostgresLocks } from "../../infra/stores/postgres/locks.ts";
import type { Storage } from "../../infra/stores/storage.ts";
import { tiersOf } from "../../infra/stores/tiers.ts";
import { Metrics } from "../../infra/telemetry/metrics.ts";
import { logChange } from "../../infra/telemetry/task-log.ts";
import type { Projection } from "../../projections/engine/projection.ts";
import { ReadModels } from "../../projections/engine/read-models.ts";
import { ReadModelStore } from "../../projections/engine/store.ts";
import type { AgentTracer } from "../../runtime/agent/tracer.ts";
import type { Clock } from "../../runtime/core/clock.ts";
import type { Limits } from "../../runtime/core/limits.ts";
import type { Logger } from "../../runtime/core/logger.ts";
import { logBinder, type Rights } from "../../runtime/log/binding.ts";
import { Broadcasts } from "../../runtime/log/broadcasts.ts";
import type { Damage } from "../../runtime/log/damage.ts";
import { Feed } from "../../runtime/log/feed.ts";
import { Log } from "../../runtime/log/log.ts";
import type { Selection } from "../../runtime/log/selection.ts";
import { Dispatcher } from "../../runtime/task/dispatcher.ts";
import { type Change, TaskRepository } from "../../runtime/task/repository.ts";
import type { Deployment } from "../../runtime/tools/deployment.ts";

interface CoreOptions {
  deployment: () => Deployment;
  limits: Limits;
  logger: Logger;
  tracer: AgentTracer;
  projections: readonly Projection[];
  environment: Environment;
  folder: DataFolder;
  /** Where this process listens. */
  url: string;
  clock: Clock | undefined;
}

/** Starts the services that every role and every feature uses. */
export async function startCore(storage: Storage, options: CoreOptions, teardown: Teardown) {
  const { database, keyring, bus } = storage;
  const clock = options.clock ?? (await databaseClock(database, teardown));
  const tiers = tiersOf(storage, () => options.deployment().archive?.objects, clock);
  const { store } = tiers;
  const log = new Log(DOMAIN, store, keyring, clock, () => options.deployment().audit.redaction);
  const metrics = new Metrics();
  const feeds: Feed[] = [];
  const feedOf = (selection?: Selection) => {
    const made = log.shared.cache(() => new Feed(store, clock, selection));
    feeds.push(made);
    return made;
  };
  const feed = feedOf();
  teardown.add(() => Promise.all(feeds.map((each) => each.stop())));
  const broadcasts = new Broadcasts(store, DOMAIN);
  await broadcasts.start();
  broadcasts.on("SubjectKeyDestroyed", () => log.shared.dropCaches());
  broadcasts.on("SegmentDisposed", () => {
    // Until the directory knows, a read could bring the streams back into the caches.
    const caughtUp = tiers.archiveLog.catchUp().catch(() => {});
    void caughtUp.then(() => log.shared.dropCaches());
  });
  teardown.add(() => broadcasts.stop());
  const locks = new PostgresLocks(database);
  teardown.add(() => locks.close());

  const onSaved = (change: Change) => {
    metrics.observe(change);
    logChange(options.logger, change);
  };
  const tasksIn = (each: Log) => new TaskRepository(each, { onSaved, bus, snapshots: keyring.snapshots });
  const readModelStore = new ReadModelStore(
    { sql: database, bus, log, tasks: tasksIn(log), clock },
    options.projections,
  );
  /** Memories and other streams go on pointing at what has been disposed of, which is no damage. */
  const withoutDisposed = async (found: Damage[]) => {
    const isGone = async ({ stream }: Damage) =>
      (await tiers.archiveLog.disposalOf(stream)) && !(await log.has(stream));
    return (await Promise.all(found.map(isGone))).some(Boolean) ? [] : found;
  };
  // If Postgres is unavailable, the next read that finds the damage records it.
  log.onDamage = (found) =>
    withoutDisposed(found)
      .then((damaged) => (damaged.length > 0 ? readModelStore.setAside(damaged) : undefined))
      .catch((error) => options.logger.warn({ cause: messageOf(error) }, "Cannot set a damaged stream aside for now"));
  const id = randomBytes(6).toString("hex");
  const { deployment, limits, logger } = options;
  const bindLog = logBinder(log, store, keyring);
  /** The core's services for those rights, or for everything. They share the process's caches, so making them is cheap. */
  const coreFor = (rights?: Rights) => {
    const own = rights ? bindLog(rights) : log;
    const tasks = tasksIn(own);
    const [dispatcher, readModels] = [new Dispatcher(tasks, clock), new ReadModels(readModelStore, database, tasks)];
    return { id, deployment, limits, logger, clock, log: own, keyring: own.keyring, tasks, dispatcher, readModels };
  };
  return {
    ...options,
    ...coreFor(),
    coreFor,
    tiers,
    readModelStore,
    sql: database,
    locks,
    keyring,
    bus,
    feed,
    feedOf,
    broadcasts,
    metrics,
  };
}

export type Core = Awaited<ReturnType<typeof startCore>>;
