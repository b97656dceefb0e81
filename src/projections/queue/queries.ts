import type { Instant } from "../../domain/core/time.ts";
import type { QueueDepth } from "../../runtime/cluster/health.ts";
import type { Sql } from "../../runtime/core/sql.ts";
import { LIVE_SCHEMA } from "../engine/projection.ts";

export async function queueDepth(sql: Sql, now: Instant): Promise<QueueDepth> {
  const rows = await sql.query<{ state: keyof QueueDepth; count: number }>(
    `select case when owner in (select id from perdure_ops.live_processes) then 'held'
                 when due_at_ms <= $1 then 'due' else 'later' end as state, count(*)::int
     from ${LIVE_SCHEMA}.queue group by 1`,
    [now],
  );
  return { due: 0, held: 0, later: 0, ...Object.fromEntries(rows.map(({ state, count }) => [state, count])) };
}

/** How long the task that has waited longest for a worker has been due. */
export async function longestWaitMs(sql: Sql, now: Instant): Promise<number> {
  const [oldest] = await sql.query<{ since: number | null }>(
    `select min(greatest(due_at_ms, since_ms))::float8 as since from ${LIVE_SCHEMA}.queue where owner is null and due_at_ms <= $1`,
    [now],
  );
  return Math.max(0, now - (oldest?.since ?? now));
}
