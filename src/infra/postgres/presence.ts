import { randomInt } from "node:crypto";
import type pg from "pg";
import type { Database } from "./database.ts";
import { Session } from "./session.ts";

const RENEW = `
  with old_workers as (delete from perdure_ops.workers where expires_at < now() - interval '1 hour' and id <> $1),
  old_reservations as (
    delete from perdure_ops.reservations where task_id in (
      select task_id from perdure_ops.reservations where expires_at < now() for update skip locked
    )
  )
  insert into perdure_ops.workers values ($1, $2, now() + $3 * interval '1 millisecond')
  on conflict (id) do update set lock_key = excluded.lock_key, expires_at = excluded.expires_at`;

/**
 * Shows that a worker is alive, for as long as the session is open. A process that dies drops its lock at once;
 * one that freezes keeps the lock and lets its lease run out.
 */
export function announceWorker(database: Database, worker: string, leaseMs: number): Promise<Session> {
  // A new key for each connection, since the server may not have noticed yet that the last one is gone.
  let lockKey = 0;
  const renew = (client: pg.Client) => client.query(RENEW, [worker, lockKey, leaseMs]);
  return Session.open(database, {
    everyMs: leaseMs / 4,
    tick: renew,
    async open(client) {
      lockKey = randomInt(1, 2 ** 31);
      await client.query("select pg_advisory_lock(perdure_ops.presence_class(), $1)", [lockKey]);
      await renew(client);
    },
  });
}
