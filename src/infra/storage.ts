import type { EventStore } from "../runtime/log/event-store.ts";
import type { Keyring } from "../runtime/log/keyring.ts";
import type { Environment } from "./config/deploy.ts";
import type { DataFolder } from "./data-folder.ts";
import { loadMasterKey } from "./master-key.ts";
import { Database } from "./postgres/database.ts";
import { startEmbeddedPostgres } from "./postgres/embedded/server.ts";
import { PostgresEventStore } from "./postgres/event-store.ts";
import { PostgresKeyring } from "./postgres/keyring.ts";
import { migrate } from "./postgres/migrate.ts";
import type { Teardown } from "./teardown.ts";

export interface Storage {
  database: Database;
  store: EventStore;
  keyring: Keyring;
}

/** Opens the stores that the environment names, starting the embedded Postgres if it names none. */
export async function openStorage(environment: Environment, folder: DataFolder, teardown: Teardown): Promise<Storage> {
  const masterKey = await loadMasterKey(environment.PERDURE_MASTER_KEY, folder);
  let url = environment.DATABASE_URL;
  if (!url) {
    const embedded = await startEmbeddedPostgres(folder, environment.PERDURE_POSTGRES_BIN);
    teardown.add(embedded.stop);
    url = embedded.url;
  }
  const database = await Database.connect(url);
  teardown.add(() => database.close());
  await migrate(database);
  const keyring = await PostgresKeyring.open(database, masterKey);
  const store = await PostgresEventStore.open(database);
  teardown.add(() => store.close());
  return { database, store, keyring };
}
