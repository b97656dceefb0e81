import { hasCode, PerdureError } from "../domain/core/errors.ts";
import { SetupError } from "../infra/core/setup-error.ts";
import { resetDirectory } from "../infra/stores/postgres/archive-directory.ts";
import { resetCursors } from "../infra/stores/postgres/cursor.ts";
import { countProcesses } from "../infra/stores/postgres/presence.ts";
import type { Postgres, Storage } from "../infra/stores/storage.ts";
import { Tables } from "../projections/engine/tables.ts";
import { SYSTEM_CLOCK } from "../runtime/core/clock.ts";
import { pause } from "../runtime/core/notifier.ts";
import { PROJECTIONS } from "./features.ts";

const RECHECK_MS = 2000;
const RESET = 'stop every server and start once with "perdure serve --reset-read-models"';

/** Binds the database and the log to each other on first use, and refuses a pair that does not belong together. */
export async function bindStores(storage: Storage): Promise<void> {
  const { database, databaseId, store } = storage;
  await Tables.live(database, store.logId).open(PROJECTIONS);
  if ((await store.boundDatabase()) === undefined) await store.bindDatabase(databaseId);
  await checkStores(storage);
}

/** Binds the database and the log to each other whatever they were bound to before, and empties the read models. */
export async function rebindStores({ database, databaseId, store }: Storage): Promise<void> {
  await Tables.live(database, store.logId).reset(PROJECTIONS);
  await resetCursors(database);
  await resetDirectory(database);
  if ((await store.boundDatabase()) !== databaseId) await store.bindDatabase(databaseId);
}

export async function requireIdle({ database }: Pick<Postgres, "database">): Promise<void> {
  const processes = await countProcesses(database);
  if (processes === 0) return;
  throw new SetupError(
    `Perdure is running on ${database.label} (processes: ${processes}). Stop every server, then run this again.`,
  );
}

/** Calls back if the database and the log stop belonging together. Returns a function that stops watching. */
export function watchStores(storage: Storage, onMismatch: (error: unknown) => void): () => void {
  const stopping = new AbortController();
  const watch = async () => {
    while (!stopping.signal.aborted) {
      await checkStores(storage).catch((error) => hasCode(error, "CONFLICT") && onMismatch(error));
      await pause(SYSTEM_CLOCK, RECHECK_MS, stopping.signal);
    }
  };
  void watch();
  return () => stopping.abort();
}

async function checkStores({ database, databaseId, store }: Storage): Promise<void> {
  const progress = await Tables.live(database, store.logId).open([]);
  if ((await store.boundDatabase()) !== databaseId) {
    throw new PerdureError(
      "CONFLICT",
      [
        `The log in ${store.label} belongs to another database than ${database.label}, which holds its keys and leases.`,
        "Set DATABASE_URL to that database, or set EVENTSTORE_NAMESPACE to begin a log of your own.",
        `If that database is lost, restore its perdure_keys schema here, then ${RESET}.`,
      ].join("\n"),
    );
  }
  const head = await store.head();
  if ([...progress.values()].some(({ positions }) => positions.some((position) => position > head))) {
    throw new PerdureError(
      "CONFLICT",
      `The read models hold events that the log in ${store.label} lacks. If it was restored from a backup, ${RESET}.`,
    );
  }
}
