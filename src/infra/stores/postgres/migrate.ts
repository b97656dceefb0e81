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
    if (applied > migrations.length) {
      throw new SetupError(`The database at ${database.label} was set up by a later release. Upgrade Perdure.`);
    }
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
