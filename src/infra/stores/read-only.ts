import type { Json } from "../../domain/core/json.ts";
import { Topics } from "../../runtime/core/topics.ts";
import type { DataFolder } from "../core/data-folder.ts";
import type { Environment } from "../core/environment.ts";
import { loadMasterKey } from "../core/master-key.ts";
import type { Teardown } from "../core/teardown.ts";
import { Database } from "./postgres/database.ts";
import { databaseId } from "./postgres/event-store.ts";
import { PostgresKeyring } from "./postgres/keyring.ts";
import { requireMigrated } from "./postgres/migrate.ts";
import { openStore, type Storage } from "./storage.ts";

/** Opens stores that a server has set up, beside any servers that run on them. Postgres refuses every write. */
export async function openReadOnly(
  url: string,
  environment: Environment,
  folder: DataFolder,
  teardown: Teardown,
): Promise<Storage> {
  const database = await Database.connect(url, { isReadOnly: true });
  teardown.add(() => database.close());
  await requireMigrated(database);
  const keyring = await PostgresKeyring.existing(
    database,
    await loadMasterKey(environment.PERDURE_MASTER_KEY, folder, true),
  );
  // A reader has nothing to tell other processes, and does not follow the log.
  const topics = new Topics<Json>();
  const bus = { publish() {}, on: topics.on.bind(topics) };
  const postgres = { database, databaseId: await databaseId(database), bus, keyring };
  return { ...postgres, store: await openStore(environment, postgres, teardown) };
}
