import type { Sql } from "../../../runtime/core/sql.ts";
import type { DueTask, WorkQueue } from "../../../runtime/worker/queue.ts";

/**
 * A claim shows in the queue only once it has been projected. Until then a reservation, which names the revision that
 * was seen, keeps other workers from racing for the same task.
 */
function takeQuery(schema: string, order: string): string {
  const takeable = `
    q.due_at_ms <= $3 and q.task_id <> all($4) and q.agent_version <> all($5) and $1 in (select id from live)
    and exists (select from ${schema}.positions where name = 'queue' and log = $6)
    and (q.owner is null or q.owner = $1 or q.owner not in (select id from live))
    and not exists (
      select from perdure_ops.reservations r
      where r.task_id = q.task_id and r.revision = q.revision and r.expires_at > now() and r.worker in (select id from live)
    )`;
  // The column `lane` holds the priority, and 0 is urgent.
  return `
    with live as materialized (select id from perdure_ops.live_processes),
    regular as (
      select q.*, 0 as pass from ${schema}.queue q where ${takeable} order by ${order} limit $2 for update of q skip locked
    ), extra as (
      select q.*, 1 from ${schema}.queue q where q.lane = 0 and ${takeable} and q.task_id not in (select task_id from regular)
      order by since_ms limit $7 for update of q skip locked
    ), due as (table regular union all table extra),
    reserved as (
      insert into perdure_ops.reservations select task_id, revision, $1, now() + interval '2 seconds' from due
      on conflict (task_id) do update set revision = excluded.revision, worker = excluded.worker, expires_at = excluded.expires_at
    )
    select task_id as "taskId", owner, revision, lane = 0 as urgent from due order by pass, ${order}`;
}

/** Takes due tasks from the read model `queue` in that schema, and reserves them. */
export function postgresWorkQueue(sql: Sql, schema: string, logId: string): WorkQueue {
  const [oldestFirst, byPriority] = [takeQuery(schema, "since_ms"), takeQuery(schema, "lane, since_ms")];
  return {
    take({ worker, limit, urgentLimit, byAge, now, exceptTasks, exceptVersions }) {
      const values = [worker, limit, now, exceptTasks, exceptVersions, logId, urgentLimit];
      return sql.query<DueTask>(byAge ? oldestFirst : byPriority, values);
    },
  };
}
