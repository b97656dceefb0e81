import { existsSync } from "node:fs";
import { rename } from "node:fs/promises";
import type { DataFolder } from "../infra/core/data-folder.ts";
import type { Environment } from "../infra/core/environment.ts";
import { loadMasterKey, MASTER_KEY_FILE, readMasterKey } from "../infra/core/master-key.ts";
import { SetupError } from "../infra/core/setup-error.ts";
import { Teardown } from "../infra/core/teardown.ts";
import type { Database } from "../infra/stores/postgres/database.ts";
import { runningEmbeddedUrl } from "../infra/stores/postgres/embedded/server.ts";
import { hasMasterKey, isMasterKey, PostgresKeyring } from "../infra/stores/postgres/keyring.ts";
import { migrate } from "../infra/stores/postgres/migrate.ts";
import { rewrapKeys } from "../infra/stores/postgres/rewrap.ts";
import { openDatabase } from "../infra/stores/storage.ts";
import { requireIdle } from "./binding.ts";

const NEXT_KEY_FILE = `${MASTER_KEY_FILE}.next`;

export function requireEmbedded(folder: DataFolder): void {
  if (existsSync(folder.file("postgres"))) return;
  throw new SetupError(`There is no embedded database in ${folder.path}. Name the data folder with --data.`);
}

export async function onDatabase<T>(
  environment: Environment,
  folder: DataFolder,
  mayBeNew: boolean,
  work: (database: Database) => Promise<T>,
): Promise<T> {
  if (!mayBeNew && !environment.DATABASE_URL) requireEmbedded(folder);
  const teardown = new Teardown();
  try {
    const url = environment.DATABASE_URL || (await runningEmbeddedUrl(folder));
    return await work(await openDatabase({ ...environment, DATABASE_URL: url }, folder, teardown));
  } finally {
    await teardown.run();
  }
}

/** The new key is on disk before anything is wrapped under it, so a run that was cut off is finished by the next. */
export function rotateMasterKey(
  environment: Environment,
  folder: DataFolder,
): Promise<{ keys: number; source: string; oldKeyIn: string | null }> {
  const { PERDURE_MASTER_KEY: given, PERDURE_NEW_MASTER_KEY: wanted } = environment;
  if (given && !wanted)
    throw new SetupError("Set PERDURE_NEW_MASTER_KEY to the new key. Make one with: openssl rand -base64 32");
  return onDatabase(environment, folder, false, async (database) => {
    await requireIdle({ database });
    const old = await loadMasterKey(given, folder, await hasMasterKey(database));
    await migrate(database);
    const next = readMasterKey(wanted || (await folder.secret(NEXT_KEY_FILE, "base64")), "PERDURE_NEW_MASTER_KEY");
    if (next.secret.equals(old.secret))
      throw new SetupError(`${next.source} holds the present master key, so nothing was changed. Give it a new one.`);
    if (!given) await folder.write(NEXT_KEY_FILE, next.secret.toString("base64"));
    const isDone = await isMasterKey(database, next.secret);
    if (!isDone) await PostgresKeyring.open(database, old);
    const keys = isDone ? 0 : await rewrapKeys(database, old.secret, next.secret);
    if (given) return { keys, source: next.source, oldKeyIn: null };
    // The file may be the only copy of the key that earlier backups need.
    const oldFile = `${MASTER_KEY_FILE}.until-${new Date().toISOString().replaceAll(":", "")}`;
    await folder.write(oldFile, old.secret.toString("base64"));
    await rename(folder.file(NEXT_KEY_FILE), folder.file(MASTER_KEY_FILE));
    return { keys, source: old.source, oldKeyIn: folder.file(oldFile) };
  });
}
