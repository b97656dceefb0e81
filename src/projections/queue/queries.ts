import type { Instant } from "../../domain/core/time.ts";
import type { QueueDepth } from "../../runtime/cluster/health.ts";
import type { Sql } from "../../runtime/core/sql.ts";
import type { DueTask, WorkQueue } from "../../runtime/worker/queue.ts";
import { LIVE_SCHEMA } from "../engine/projection.ts";

/**
 * A claim shows in the queue only once it has been projected. Until then a reservation, which names the revision that
 * was seen, keeps other workers from racing for the same task.
 */
const TAKEABLE = `
  q.due_at_ms <= $3 and q.task_id <> all($4) and q.agent_version <> all($5) and $1 in (select id from live)
  and exists (select from ${LIVE_SCHEMA}.positions where name = 'queue' and log = $6)
  and (q.owner is null or q.owner = $1 or q.owner not in (select id from live))
  and not exists (
    select from perdure_ops.reservations r
    where r.task_id = q.task_id and r.revision = q.revision and r.expires_at > now() and r.worker in (select id from live)
  )`;

const take = (order: string) => `
  with live as materialized (select id from perdure_ops.live_processes),
  placed as (
    select q.*, 0 as pass from ${LIVE_SCHEMA}.queue q where ${TAKEABLE} order by ${order} limit $2 for update of q skip locked
  ), extra as (
    select q.*, 1 from ${LIVE_SCHEMA}.queue q where q.lane = 0 and ${TAKEABLE} and q.task_id not in (select task_id from placed)
    order by since_ms limit $7 for update of q skip locked
  ), due as (table placed union all table extra),
  reserved as (
    insert into perdure_ops.reservations select task_id, revision, $1, now() + interval '2 seconds' from due
    on conflict (task_id) do update set revision = excluded.revision, worker = excluded.worker, expires_at = excluded.expires_at
  )
  select task_id as "taskId", owner, revision, lane = 0 as urgent from due order by pass, ${order}`;

export function workQueue(sql: Sql, logId: string): WorkQueue {
  return {
    take: ({ worker, limit, urgentLimit, byAge, now, exceptTasks, exceptVersions }) =>
      sql.query<DueTask>(take(byAge ? "since_ms" : "lane, since_ms"), [
        worker,
        limit,
        now,
        exceptTasks,
        exceptVersions,
        logId,
        urgentLimit,
      ]),
  };
}

export async function queueDepth(sql: Sql, now: Instant): Promise<QueueDepth> {
  const rows = await sql.query<{ state: keyof QueueDepth; count: number }>(
    `select case when owner in (select id from perdure_ops.live_processes) then 'held'
                 when due_at_ms <= $1 then 'due' else 'later' end as state, count(*)::int
     from ${LIVE_SCHEMA}.queue group by 1`,
    [now],
  );
  return { due: 0, held: 0, later: 0, ...Object.fromEntries(rows.map(({ state, count }) => [state, count])) };
}
