import { randomInt } from "node:crypto";
import type pg from "pg";
import type { Sql } from "../../../runtime/core/sql.ts";

/** A busy pooler may give a client the same connection twice by chance. */
const SHARING_ROUNDS = 3;

async function backendOf(client: pg.ClientBase): Promise<number> {
  return (await client.query("select pg_backend_pid() as pid")).rows[0].pid;
}

/** A pooler greets its clients with a process id of its own making, since it has no one backend to name. */
export async function isBehindPooler(client: pg.ClientBase): Promise<boolean> {
  return !("processID" in client) || client.processID !== (await backendOf(client));
}

/**
 * Whether each of two clients has a backend to itself. A pooler in transaction mode either reuses its latest connection,
 * and so gives both the same, or takes them in turn, and so gives one client several.
 */
export async function keepSessions(first: pg.ClientBase, second: pg.ClientBase): Promise<boolean> {
  const own = await backendOf(first);
  for (let round = 0; round < SHARING_ROUNDS; round++)
    if ((await backendOf(first)) !== own || (await backendOf(second)) === own) return false;
  return true;
}

/** An advisory lock holds in one database of one server, so this also tells a database from its copy or its standby. */
export async function isSameDatabase(client: pg.ClientBase, other: Sql): Promise<boolean> {
  const key = randomInt(2 ** 47);
  await client.query(`begin; select pg_advisory_xact_lock(${key})`);
  const free = await other.query(`select where pg_try_advisory_xact_lock(${key})`);
  await client.query("rollback");
  return free.length === 0;
}
