import { randomInt } from "node:crypto";
import type pg from "pg";
import type { ProcessRole } from "../../../runtime/cluster/ports.ts";
import type { Sql } from "../../../runtime/core/sql.ts";
import type { Database } from "./database.ts";
import { Session } from "./session.ts";

export interface Member {
  id: string;
  roles: readonly ProcessRole[];
}

const RENEW = `
  insert into perdure_ops.processes values ($1, $2, $3, now(), now() + $4 * interval '1 millisecond')
  on conflict (id) do update
  set lock_key = excluded.lock_key, renewed_at = excluded.renewed_at, expires_at = excluded.expires_at`;

/**
 * Shows that a process is alive, for as long as the session is open. One that dies drops its lock at once;
 * one that freezes keeps the lock and lets its lease run out. Either way it loses its tasks, leadership and model slots.
 */
export function announce(database: Database, { id, roles }: Member, leaseMs: number): Promise<Session> {
  // A new key for each connection, since the server may not have noticed yet that the last one is gone.
  let lockKey = 0;
  // The row expires early, so that others have taken over by the time the lease is up.
  const handoverMs = Math.min(leaseMs / 5, 1000);
  const renew = (client: pg.Client) => client.query(RENEW, [id, roles, lockKey, leaseMs - handoverMs]);
  return Session.open(database, {
    everyMs: leaseMs / 4,
    tick(client) {
      if (!database.hasLostPooler) return renew(client);
      // A process that cannot query must not keep its tasks and leads. It renews again once a query is answered.
      database.query("select").catch(() => {});
      return client.query("select");
    },
    async open(client) {
      lockKey = randomInt(1, 2 ** 31);
      await client.query("select pg_advisory_lock(perdure_ops.presence_class(), $1)", [lockKey]);
      await renew(client);
    },
  });
}

export function liveMembers(sql: Sql): Promise<Member[]> {
  return sql.query("select id, roles from perdure_ops.live_processes");
}

/** Processes that are alive, or frozen and still connected, and so could write at any moment. */
export async function countProcesses(sql: Sql): Promise<number> {
  const present = await sql.query(
    `select id from perdure_ops.live_processes union
     select id from perdure_ops.processes where lock_key::oid in (
       select objid from pg_locks where locktype = 'advisory' and classid = perdure_ops.presence_class()::oid
     )`,
  );
  return present.length;
}

/** For a database that only this process can have: whoever was there before is gone for certain. */
export async function forgetMembers(sql: Sql): Promise<void> {
  const tables = await sql.query("select where to_regclass('perdure_ops.processes') is not null");
  if (tables.length > 0) await sql.query("delete from perdure_ops.processes");
}
