import type { Environment } from "../infra/config/deploy.ts";
import type { DataFolder } from "../infra/data-folder.ts";
import { liveMembers } from "../infra/postgres/presence.ts";
import { SetupError } from "../infra/setup-error.ts";
import { openPostgres, openStorage, openStore, type Postgres, type Storage } from "../infra/storage.ts";
import { Teardown } from "../infra/teardown.ts";
import { PROJECTIONS } from "../projections/read-models.ts";
import { Tables } from "../projections/tables.ts";
import { type CopyProgress, copyLog } from "../runtime/log/copy.ts";

export interface Move {
  /** Names the stores as they are now. */
  environment: Environment;
  folder: DataFolder;
  /** Where the log goes. Without it, into Postgres. */
  eventStoreUrl: string | undefined;
  /** Another Postgres, which gets the keys. Without it, the present one stays. */
  databaseUrl: string | undefined;
  onProgress(progress: CopyProgress): void;
}

/** Copies the log and the keys, and only when all is verified makes the target the log that servers may start on. */
export async function migrateLog(move: Move): Promise<{ events: number; copied: number }> {
  const teardown = new Teardown();
  try {
    const source = await openStorage(move.environment, move.folder, teardown);
    const target = await openTarget(move, source, teardown);
    await requireFit(source, target);
    const result = await copyLog({
      source: source.store,
      target: target.store,
      keyring: source.keyring,
      onProgress: move.onProgress,
    });
    if (move.databaseUrl) await source.keyring.copyTo(target.keyring);
    await requireFit(source, target);
    for (const database of new Set([target.database, source.database])) {
      await Tables.live(database, target.store.logId).reset(PROJECTIONS);
    }
    return result;
  } finally {
    await teardown.run();
  }
}

async function openTarget(
  { environment, folder, eventStoreUrl, databaseUrl }: Move,
  source: Storage,
  teardown: Teardown,
): Promise<Storage> {
  const wanted = { ...environment, EVENTSTORE_URL: eventStoreUrl, DATABASE_URL: databaseUrl };
  const postgres = databaseUrl ? await openPostgres(wanted, folder, teardown) : source;
  return { ...postgres, store: await openStore(wanted, postgres, teardown) };
}

async function requireFit(source: Storage, target: Storage): Promise<void> {
  const logs = [source.store.logId, target.store.logId];
  if (logs[0] === logs[1] && source.database === target.database) {
    throw new SetupError("The log is there already. The source is what EVENTSTORE_URL and DATABASE_URL name now.");
  }
  for (const postgres of [source, target]) await requireIdle(postgres, logs);
}

async function requireIdle({ database }: Postgres, logs: string[]): Promise<void> {
  const members = await liveMembers(database);
  if (members.length > 0) {
    throw new SetupError(
      `Perdure is running on ${database.label} (processes: ${members.length}). Stop every server, then run this again.`,
    );
  }
  const progress = await Tables.live(database, "").progress();
  if ([...progress.values()].some(({ log }) => !logs.includes(log))) {
    throw new SetupError(
      `The database at ${database.label} belongs to a log that is neither the source nor the target. Check both.`,
    );
  }
}
