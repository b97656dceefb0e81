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
