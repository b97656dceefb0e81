import type pg from "pg";
import { SetupError } from "../../core/setup-error.ts";
import { unusable } from "./address.ts";
import type { Database } from "./database.ts";
import { isBehindPooler, isSameDatabase, keepSessions } from "./pooler.ts";

const ANSWER_TIMEOUT_MS = 10_000;

/** Refuses an address on which a `Session` would seem to work, while its lock and its `LISTEN` went astray. */
export async function requireSessions(database: Database): Promise<void> {
  if (database.isDirect) return;
  const { sessionAddress: address } = database;
  const clients: pg.Client[] = [];
  const connect = async () => {
    const client = database.sessionClient(ANSWER_TIMEOUT_MS);
    clients.push(client);
    await client.connect();
    return client;
  };
  try {
    const client = await connect();
    if ((await isBehindPooler(client)) && !(await keepSessions(client, await connect()))) {
      const remedy =
        address.setting === "DATABASE_URL"
          ? "Set DATABASE_DIRECT_URL to the Postgres server itself, for the two connections that need them."
          : "Give it the address of the Postgres server itself.";
      throw new SetupError(
        `${address.setting} names a pooler in transaction mode, at ${address.label}, where LISTEN and session locks do not work. ${remedy}`,
      );
    }
    if (database.hasDirectAddress && !(await isSameDatabase(client, database))) {
      throw new SetupError(
        `${address.setting} names the database at ${address.label}, which is not the one that DATABASE_URL reaches at ${database.label}. Both must lead to the same database on the same server.`,
      );
    }
  } catch (error) {
    throw error instanceof SetupError ? error : unusable(address, error, `Check ${address.setting}.`);
  } finally {
    await Promise.all(clients.map((client) => client.end()));
  }
}
