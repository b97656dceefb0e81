import type { Job } from "../../../runtime/cluster/scheduler.ts";
import type { Sql } from "../../../runtime/core/sql.ts";

/** Rows are deleted by an array of keys, since on stale statistics a join may read its subquery again for each row. */
const STATEMENTS = {
  "forget processes that are long gone":
    "delete from perdure_ops.processes where expires_at < now() - interval '1 hour'",
  "forget old charges": `
    delete from perdure_ops.charges where call = any(array(
      select call from perdure_ops.charges where at < now() - interval '3 days' order by at limit 10000
    ))`,
  "drop expired reservations": `
    delete from perdure_ops.reservations where task_id = any(array(
      select task_id from perdure_ops.reservations where expires_at < now() for update skip locked
    ))`,
  // A process that freezes in mid-message keeps its statement's locks past every timeout.
  "disconnect frozen clients that block others": `
    select pg_terminate_backend(pid) from pg_stat_activity
    where datname = current_database() and application_name = 'perdure'
      and wait_event_type = 'Client' and xact_start < now() - interval '2 seconds'
      and pid in (select unnest(pg_blocking_pids(pid)) from pg_stat_activity where wait_event_type = 'Lock')`,
};

export function housekeeping(sql: Sql): Job[] {
  return Object.entries(STATEMENTS).map(([name, statement]) => ({
    name,
    run: () => sql.query(statement, [], { byIndex: true }),
  }));
}
