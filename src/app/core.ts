import { randomBytes } from "node:crypto";
import { messageOf } from "../domain/core/errors.ts";
import type { Instant } from "../domain/core/time.ts";
import type { Teardown } from "../infra/core/teardown.ts";
import { databaseClock } from "../infra/stores/postgres/clock.ts";
import { PostgresLocks } from "../infra/stores/postgres/locks.ts";
import { spendCounters } from "../infra/stores/postgres/spend-counters.ts";
import type { Storage } from "../infra/stores/storage.ts";
import { Metrics } from "../infra/telemetry/metrics.ts";
import { logChange } from "../infra/telemetry/task-log.ts";
import { auditViews } from "../projections/audit/queries.ts";
import { ReadModels } from "../projections/engine/read-models.ts";
import { followUpViews } from "../projections/follow-ups/queries.ts";
import { memoryIndex } from "../projections/memory/queries.ts";
import { vectorStore } from "../projections/memory/vectors.ts";
import { loggedSpend } from "../projections/spend/queries.ts";
import { Deltas } from "../runtime/agent/deltas.ts";
import { AgentVersions } from "../runtime/agent/versions.ts";
import type { Limits } from "../runtime/core/limits.ts";
import type { Logger } from "../runtime/core/logger.ts";
import { FollowUps } from "../runtime/follow-ups/follow-ups.ts";
import { Feed } from "../runtime/log/feed.ts";
import { Log } from "../runtime/log/log.ts";
import { Memories } from "../runtime/memory/memories.ts";
import { SpendGuard } from "../runtime/spend/guard.ts";
import type { Deployment } from "../runtime/task/deployment.ts";
import { TaskReader } from "../runtime/task/reader.ts";
import { TaskRepository } from "../runtime/task/repository.ts";
import type { Folders } from "../runtime/workspaces/ports.ts";

interface Given {
  deployment: () => Deployment;
  limits: Limits;
  logger: Logger;
  folders: Folders;
  clock: (() => Instant) | undefined;
}

/** The parts that every role works with. */
export async function startCore({ database, store, keyring, bus }: Storage, given: Given, teardown: Teardown) {
  const clock = await databaseClock(database);
  teardown.add(clock.stop);
  const now = given.clock ?? clock.now;
  const log = new Log(store, keyring, () => given.deployment().audit.redaction);
  const metrics = new Metrics();
  const feed = new Feed(store);
  await feed.start();
  log.registerCache(feed);
  feed.onType("SubjectKeyDestroyed", () => log.dropCaches());
  teardown.add(() => feed.stop());
  const locks = new PostgresLocks(database);
  teardown.add(() => locks.close());
  const versions = new AgentVersions(log, now);
  const tasks = new TaskRepository(
    log,
    (change) => {
      metrics.observe(change);
      logChange(given.logger, change);
    },
    keyring.folds,
  );
  const readModels = new ReadModels({ sql: database, bus, log, tasks });
  // If Postgres is away, the damage is set aside by whoever meets it next.
  log.onDamage = (found) =>
    readModels
      .setAside(found)
      .catch((error) => given.logger.warn({ cause: messageOf(error) }, "Cannot set a damaged stream aside for now"));
  const spend = new SpendGuard({
    ...given,
    now,
    counters: spendCounters(database),
    logged: (window) => loggedSpend(readModels, window),
  });
  return {
    ...given,
    readModels,
    spend,
    signer: keyring.signer,
    audit: auditViews(readModels),
    memories: new Memories({
      ...given,
      log,
      keyring,
      spend,
      now,
      index: memoryIndex(readModels, now),
      vectors: vectorStore(readModels, now),
    }),
    followUps: new FollowUps({ ...given, log, now, locks }, followUpViews(readModels)),
    id: randomBytes(6).toString("hex"),
    sql: database,
    locks,
    keyring,
    bus,
    now,
    log,
    feed,
    metrics,
    versions,
    tasks,
    reader: new TaskReader(log, tasks, versions),
    deltas: new Deltas(bus),
  };
}

export type Core = Awaited<ReturnType<typeof startCore>>;
