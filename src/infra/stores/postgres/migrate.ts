import { messageOf } from "../../../domain/core/errors.ts";
import { SetupError } from "../../core/setup-error.ts";
import type { Database } from "./database.ts";
import { MIGRATIONS } from "./migrations.ts";

/** Brings the schemas up to date in one transaction. Processes that start together do so one at a time. */
export async function migrate(database: Database, migrations = MIGRATIONS): Promise<void> {
  const client = database.client(undefined);
  try {
    await client.connect();
    await client.query(`
      begin;
      set local idle_in_transaction_session_timeout = '10s';
      select pg_advisory_xact_lock(hashtext('perdure'), hashtext('migrations'));
      create schema if not exists perdure_ops;
      create table if not exists perdure_ops.migrations (number int primary key, at timestamptz not null default now())`);
    const { rows } = await client.query("select coalesce(max(number), 0) as applied from perdure_ops.migrations");
    const applied: number = rows[0].applied;
    if (applied > migrations.length) throw fromLaterRelease(database);
    for (const [index, migration] of migrations.slice(applied).entries()) {
      await client.query(migration);
      await client.query("insert into perdure_ops.migrations (number) values ($1)", [applied + index + 1]);
    }
    await client.query("commit");
  } catch (error) {
    if (error instanceof SetupError) throw error;
    throw new SetupError(`Cannot set up the database at ${database.label}: ${messageOf(error)}. Nothing was changed.`);
  } finally {
    await client.end();
  }
}

const fromLaterRelease = ({ label }: Database) =>
  new SetupError(`The database at ${label} was set up by a later release. Upgrade Perdure.`);

/** For a reader, which must not change the schemas under the servers that are running. */
export async function requireMigrated(database: Database): Promise<void> {
  const [table] = await database.query<{ name: string | null }>("select to_regclass('perdure_ops.migrations') as name");
  if (!table?.name) throw new SetupError(`No Perdure server has run on the database at ${database.label}.`);
  const { length: applied } = await database.query("select from perdure_ops.migrations");
  if (applied > MIGRATIONS.length) throw fromLaterRelease(database);
  if (applied === MIGRATIONS.length) return;
  throw new SetupError(
    `The database at ${database.label} is that of an earlier release, and this command changes nothing in it. Deploy this release with the running config first.`,
  );
}
