import { messageOf } from "../domain/core/errors.ts";
import type { DeployPlan } from "../domain/deploys/impact.ts";
import { touchedBy } from "../domain/deploys/outline.ts";
import { DOMAIN } from "../domain/features.ts";
import type { ResolvedConfig } from "../infra/config-file/resolve.ts";
import type { DataFolder } from "../infra/core/data-folder.ts";
import type { Environment } from "../infra/core/environment.ts";
import { SetupError } from "../infra/core/setup-error.ts";
import { Teardown } from "../infra/core/teardown.ts";
import { postgresCredentials } from "../infra/stores/postgres/credential-store.ts";
import { recordedOutline, recordOutline } from "../infra/stores/postgres/deployed-outline.ts";
import { runningEmbeddedUrl, startEmbeddedPostgres } from "../infra/stores/postgres/embedded/server.ts";
import { PostgresLocks } from "../infra/stores/postgres/locks.ts";
import { openReadOnly } from "../infra/stores/read-only.ts";
import { tiersOf } from "../infra/stores/tiers.ts";
import { plannedRuns, possiblyOpenTasks } from "../projections/deploys/open-work.ts";
import { AgentVersions } from "../runtime/agent/versions.ts";
import { SYSTEM_CLOCK } from "../runtime/core/clock.ts";
import type { Logger } from "../runtime/core/logger.ts";
import { Vault } from "../runtime/credentials/vault.ts";
import { outlineOf } from "../runtime/deploys/outline.ts";
import { planDeploy } from "../runtime/deploys/plan.ts";
import { affectedRuns } from "../runtime/deploys/planned-runs.ts";
import { Log } from "../runtime/log/log.ts";
import { TaskReader } from "../runtime/task/reader.ts";
import { TaskRepository } from "../runtime/task/repository.ts";
import type { Core } from "./core/core.ts";
import { LiveDeployment } from "./core/live-deployment.ts";
import { generatedSecrets } from "./core/secrets.ts";
import { requireEmbedded } from "./maintenance.ts";

/** Notes what this process runs, for the next plan to compare with. Tasks do not depend on it. */
export async function recordDeployment({ sql, logger }: Core, deployment: LiveDeployment): Promise<void> {
  await recordOutline(sql, outlineOf(deployment.current())).catch((error) =>
    logger.warn({ cause: messageOf(error) }, "Cannot record the config for perdure plan"),
  );
}

const SILENT: Logger = { debug() {}, info() {}, warn() {}, error() {} };

interface PlanOptions {
  config: ResolvedConfig;
  environment: Environment;
  folder: DataFolder;
  onProgress?(examined: number, total: number): void;
}

/** The new code is only in this process, so the tasks are read from the stores and not through a server. */
export async function planFor({ config, environment, folder, onProgress }: PlanOptions): Promise<DeployPlan> {
  const teardown = new Teardown();
  try {
    const storage = await openReadOnly(await databaseUrl(environment, folder, teardown), environment, folder, teardown);
    const { database, keyring, store, databaseId } = storage;
    if ((await store.boundDatabase()) !== databaseId)
      throw new SetupError(`The log in ${store.label} does not belong to the database at ${database.label}.`);
    const running = await recordedOutline(database);
    // Its warnings are about tasks that wait, which the plan itself names.
    const deployment = new LiveDeployment(config, SILENT);
    teardown.add(() => deployment.close());
    await deployment.load(config);
    deployment.redact(await generatedSecrets(folder));
    const next = deployment.current();

    const tiers = tiersOf(storage, () => next.archive?.objects, SYSTEM_CLOCK);
    const log = new Log(DOMAIN, tiers.store, keyring, SYSTEM_CLOCK, () => next.audit.redaction);
    const reader = new TaskReader(log, new TaskRepository(log, { snapshots: keyring.snapshots }));
    const locks = new PostgresLocks(database);
    teardown.add(() => locks.close());
    const vault = new Vault(log, postgresCredentials(database), locks);
    const deps = { log, reader, vault, versions: new AgentVersions(log, SYSTEM_CLOCK), limits: config.settings.limits };
    const taskIds = await possiblyOpenTasks(database, log);
    const plan = await planDeploy(deps, {
      running,
      next,
      taskIds,
      onProgress: (examined) => onProgress?.(examined, taskIds.length),
    });
    const runs = await affectedRuns(log, await plannedRuns(database), next, touchedBy(plan.changes));
    return {
      ...plan,
      runs,
      waitingAgents: [...next.waiting].map(([agent, reason]) => ({ agent, reason })),
    };
  } finally {
    await teardown.run();
  }
}

async function databaseUrl(environment: Environment, folder: DataFolder, teardown: Teardown): Promise<string> {
  const running = environment.DATABASE_URL || (await runningEmbeddedUrl(folder));
  if (running) return running;
  requireEmbedded(folder);
  const embedded = await startEmbeddedPostgres(folder, environment.PERDURE_POSTGRES_BIN);
  teardown.add(embedded.stop);
  return embedded.url;
}
