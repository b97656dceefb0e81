import type { HotRemoval } from "../../runtime/archive/ports.ts";
import type { Bus } from "../../runtime/cluster/ports.ts";
import type { EventStore } from "../../runtime/log/event-store.ts";
import { ownerHas } from "../../runtime/log/owners.ts";
import type { DataFolder } from "../core/data-folder.ts";
import type { Environment } from "../core/environment.ts";
import { loadMasterKey } from "../core/master-key.ts";
import { SetupError } from "../core/setup-error.ts";
import type { Teardown } from "../core/teardown.ts";
import { PostgresBus } from "./postgres/bus.ts";
import { Database } from "./postgres/database.ts";
import { startEmbeddedPostgres } from "./postgres/embedded/server.ts";
import { databaseId, PostgresEventStore } from "./postgres/event-store.ts";
import { hasMasterKey, PostgresKeyring } from "./postgres/keyring.ts";
import { migrate } from "./postgres/migrate.ts";
import { forgetMembers } from "./postgres/presence.ts";
import { requireSessions } from "./postgres/session-check.ts";

export interface Postgres {
  database: Database;
  databaseId: string;
  bus: Bus;
  keyring: PostgresKeyring;
}

/** A log belongs to one database at a time, since two would not see each other's keys and leases. */
export interface BoundStore extends EventStore, HotRemoval {
  /** Where it is, without credentials. */
  readonly label: string;
  boundDatabase(): Promise<string | undefined>;
  bindDatabase(id: string): Promise<void>;
}

export interface Storage extends Postgres {
  store: BoundStore;
}

/** Opens the stores that the environment names. */
export async function openStorage(environment: Environment, folder: DataFolder, teardown: Teardown): Promise<Storage> {
  const postgres = await openPostgres(environment, folder, teardown);
  const store = await openStore(environment, postgres, teardown);
  postgres.keyring.wasDestroyed = (ref) => ownerHas(store, ref, "SubjectKeyDestroyed");
  return { ...postgres, store };
}

/** The server in `DATABASE_URL`, or else the embedded one. */
export async function openPostgres(
  environment: Environment,
  folder: DataFolder,
  teardown: Teardown,
  setting = "DATABASE_URL",
): Promise<Postgres> {
  const database = await openDatabase(environment, folder, teardown, setting);
  await requireSessions(database);
  const masterKey = await loadMasterKey(environment.PERDURE_MASTER_KEY, folder, await hasMasterKey(database));
  await migrate(database);
  const keyring = await PostgresKeyring.open(database, masterKey);
  const bus = await PostgresBus.open(database, keyring.deployment);
  teardown.add(() => bus.close());
  return { database, databaseId: await databaseId(database), bus, keyring };
}

/** The log in `EVENTSTORE_URL`, or else the one in Postgres. */
export async function openStore(
  environment: Environment,
  { database, bus }: Postgres,
  teardown: Teardown,
): Promise<BoundStore> {
  const { EVENTSTORE_URL: url, EVENTSTORE_NAMESPACE: namespace } = environment;
  if (!url) return PostgresEventStore.open(database, bus);
  // Loaded only when used, since gRPC is slow to load.
  const { EventStoreDbStore } = await import("./eventstoredb/event-store.ts");
  const store = await EventStoreDbStore.open(url, namespace);
  teardown.add(() => store.close());
  return store;
}

export async function openDatabase(
  environment: Environment,
  folder: DataFolder,
  teardown: Teardown,
  setting?: string,
): Promise<Database> {
  const poolSize = poolSizeIn(environment);
  const directUrl = environment.DATABASE_DIRECT_URL;
  let url = environment.DATABASE_URL;
  if (directUrl && !url)
    throw new SetupError("DATABASE_DIRECT_URL is set, but DATABASE_URL is not. Set both, or only DATABASE_URL.");
  if (!url) {
    const embedded = await startEmbeddedPostgres(folder, environment.PERDURE_POSTGRES_BIN);
    teardown.add(embedded.stop);
    url = embedded.url;
  }
  const database = await Database.connect(url, { setting, poolSize, directUrl });
  teardown.add(() => database.close());
  if (!environment.DATABASE_URL) await forgetMembers(database);
  return database;
}

function poolSizeIn({ DATABASE_POOL_SIZE: text }: Environment): number | undefined {
  if (!text) return undefined;
  const size = Number(text);
  // A statement that waits for a lock must not hold up every other.
  if (Number.isInteger(size) && size >= 2) return size;
  throw new SetupError(`DATABASE_POOL_SIZE must be a whole number of at least 2, but it is "${text}".`);
}
