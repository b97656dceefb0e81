import { taskIdOf } from "../../domain/log/streams.ts";
import { ENDINGS } from "../../domain/task/events.ts";
import type { Sql } from "../../runtime/core/sql.ts";
import type { PlannedRuns } from "../../runtime/deploys/planned-runs.ts";
import { START } from "../../runtime/log/event-store.ts";
import type { Log } from "../../runtime/log/log.ts";
import { isNotBuilt, LIVE_SCHEMA } from "../engine/projection.ts";
import { Tables } from "../engine/tables.ts";
import { tasksProjection } from "../tasks/projection.ts";

/**
 * The tasks that are open or being undone, and some that have just ended. What the read model has yet to see is taken
 * from the log, so this needs no projector, and works while every server is stopped.
 */
export async function possiblyOpenTasks(sql: Sql, log: Log): Promise<string[]> {
  const progress = (await Tables.live(sql, log.id).progress()).get(tasksProjection.name);
  const position = progress?.log === log.id ? progress.position : START;
  const open = `select id from ${LIVE_SCHEMA}.tasks where status <> all($1) or summary ->> 'needs' = 'tools' order by place`;
  const rows = position === START ? [] : await sql.query<{ id: string }>(open, [ENDINGS], { slow: true });
  const ids = new Set(rows.map(({ id }) => id));
  for await (const { stream } of log.allLocations(position, await log.head())) {
    const id = taskIdOf(stream);
    if (id !== undefined) ids.add(id);
  }
  return [...ids];
}

/** As far as the read models have got. */
export async function plannedRuns(sql: Sql): Promise<PlannedRuns> {
  const rows = <Row>(text: string) =>
    sql.query<Row>(text).catch((error) => (isNotBuilt(error) ? [] : Promise.reject(error)));
  return {
    triggers: await rows(`
      select stream, name, tenant as "tenantRef", (
        select count(*)::int from ${LIVE_SCHEMA}.deliveries where trigger = t.name and tenant is not distinct from t.tenant
      ) as deliveries from ${LIVE_SCHEMA}.triggers t where not removed order by name, tenant`),
    followUps: await rows(`
      select agent, tenant as "tenantRef", count(*)::int as count from ${LIVE_SCHEMA}.follow_ups
      where status = 'OPEN' group by 1, 2 order by 1, 2`),
  };
}
