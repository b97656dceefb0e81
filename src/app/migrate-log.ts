import { existsSync } from "node:fs";
import { memoize } from "../domain/core/memoize.ts";
import { DOMAIN } from "../domain/features.ts";
import { objectStoreAt } from "../infra/archive/config.ts";
import type { DataFolder } from "../infra/core/data-folder.ts";
import type { Environment } from "../infra/core/environment.ts";
import { SetupError } from "../infra/core/setup-error.ts";
import { Teardown } from "../infra/core/teardown.ts";
import { rememberedLocation } from "../infra/stores/postgres/archive-work.ts";
import { copyFiles } from "../infra/stores/postgres/file-store.ts";
import { openPostgres, openStorage, openStore, type Storage } from "../infra/stores/storage.ts";
import { tiersOf } from "../infra/stores/tiers.ts";
import { Tables } from "../projections/engine/tables.ts";
import { SYSTEM_CLOCK } from "../runtime/core/clock.ts";
import { type CopyProgress, copyLog } from "../runtime/log/copy.ts";
import { START } from "../runtime/log/event-store.ts";
import { rebindStores, requireIdle } from "./binding.ts";
import { PROJECTIONS } from "./features.ts";

interface MigrationOptions {
  /** The variables that name the source stores. */
  environment: Environment;
  folder: DataFolder;
  /** The target EventStoreDB. Without it, the log moves into Postgres. */
  eventStoreUrl: string | undefined;
  /** Another Postgres, which gets the keys. Without it, the present one stays. */
  databaseUrl: string | undefined;
  onProgress(progress: CopyProgress): void;
}

interface MigrationResult {
  from: string;
  to: string;
  events: number;
  /** How many of the events this run had to copy. */
  copied: number;
}

/** Copies the log and the keys, and only when all is verified makes the target the log that servers may start on. */
export async function migrateLog(options: MigrationOptions): Promise<MigrationResult> {
  const teardown = new Teardown();
  try {
    const source = await openSource(options, teardown);
    const target = await openTarget(options, source, teardown);
    await requireCompatible(source, target);
    const result = await copyLog({
      domain: DOMAIN,
      source: await withArchive(source),
      target: target.store,
      keyring: source.keyring,
      onProgress: options.onProgress,
    });
    if (options.databaseUrl) {
      await source.keyring.copyTo(target.keyring);
      await copyFiles(source.database, target.database);
    }
    await requireCompatible(source, target);
    await rebindStores(target);
    // No server may start on the old log.
    if (options.databaseUrl) await Tables.live(source.database, target.store.logId).reset(PROJECTIONS);
    return { from: source.store.label, to: target.store.label, ...result };
  } finally {
    await teardown.run();
  }
}

/** The command has no config, so it reads the archive where the servers last had it. */
async function withArchive(source: Storage) {
  const location = await rememberedLocation(source.database);
  const objects = memoize(objectStoreAt);
  const { store, archiveLog } = tiersOf(source, () => location && objects(location), SYSTEM_CLOCK);
  await archiveLog.catchUp();
  return store;
}

async function openSource({ environment, folder }: MigrationOptions, teardown: Teardown): Promise<Storage> {
  const remedy = "Run this with the DATABASE_URL, EVENTSTORE_URL and --data that the servers used.";
  if (!environment.DATABASE_URL && !existsSync(folder.file("postgres"))) {
    throw new SetupError(`There is no embedded database in ${folder.path}. ${remedy}`);
  }
  const source = await openStorage(environment, folder, teardown);
  if ((await source.store.head()) !== START) return source;
  throw new SetupError(
    `The log in ${source.store.label} is empty, so there is nothing to move. ${remedy} For a log in Postgres, unset EVENTSTORE_URL.`,
  );
}

async function openTarget(
  { environment, folder, eventStoreUrl, databaseUrl }: MigrationOptions,
  source: Storage,
  teardown: Teardown,
): Promise<Storage> {
  const wanted = {
    ...environment,
    EVENTSTORE_URL: eventStoreUrl,
    DATABASE_URL: databaseUrl,
    DATABASE_DIRECT_URL: undefined,
  };
  const postgres = databaseUrl ? await openPostgres(wanted, folder, teardown, "--database") : source;
  return { ...postgres, store: await openStore(wanted, postgres, teardown) };
}

async function requireCompatible(source: Storage, target: Storage): Promise<void> {
  const logs = [source.store.logId, target.store.logId];
  if (logs[0] === logs[1] && source.database === target.database) {
    throw new SetupError(
      `The log is there already: the environment names ${source.store.label} as the source too. For a log in Postgres, unset EVENTSTORE_URL.`,
    );
  }
  const bound = await target.store.boundDatabase();
  if (bound !== undefined && bound !== source.databaseId && bound !== target.databaseId) {
    throw new SetupError(`The log in ${target.store.label} belongs to another database. Use an empty target.`);
  }
  for (const postgres of [source, target]) {
    await requireIdle(postgres);
    const progress = await Tables.live(postgres.database, "").progress();
    if ([...progress.values()].some(({ log }) => !logs.includes(log))) {
      throw new SetupError(
        `The database at ${postgres.database.label} belongs to a log that is neither the source nor the target. Check both.`,
      );
    }
  }
}
