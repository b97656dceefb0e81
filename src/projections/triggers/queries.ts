import type { EventRef } from "../../domain/log/envelope.ts";
import { namesIn } from "../../domain/log/streams.ts";
import type { WaitingDelivery } from "../../domain/triggers/delivery.ts";
import type { TriggerViews } from "../../runtime/triggers/dependencies.ts";
import { type Condition, timestamp } from "../engine/conditions.ts";
import { type Listing, listing } from "../engine/listing.ts";
import { LIVE_SCHEMA } from "../engine/projection.ts";
import { ERASURE_WAIT_MS, type ReadModels } from "../engine/read-models.ts";
import { eventsProjection } from "../events/projection.ts";
import { tasksProjection } from "../tasks/projection.ts";
import { deliveriesProjection, triggerHistoryProjection, triggersProjection } from "./projection.ts";

const WAITING_MAX = 2000;
/** A sender waits for the answer, so a count that is a little behind will do. */
const BACKLOG_WAIT_MS = 500;

export function triggerViews(models: ReadModels): TriggerViews {
  const { sql } = models;
  return {
    async deliveriesTo(taskIds) {
      await models.reachHead(triggerHistoryProjection, ERASURE_WAIT_MS);
      return models.ids(
        `select summary ->> 'stream' as id from ${LIVE_SCHEMA}.trigger_history where routed_to = any($1)`,
        [taskIds],
      );
    },
    async namesFor(ownerRef) {
      await models.reachHead(eventsProjection, ERASURE_WAIT_MS);
      const streams = await models.ids(
        `select distinct stream as id from ${LIVE_SCHEMA}.events where (subject_ref = $1 or tenant = $1) and type = 'TriggerDefined'`,
        [ownerRef],
      );
      return streams.map((stream) => namesIn(stream)[0]);
    },
    async triggers(fresh) {
      if (fresh) await models.reachHead(triggersProjection);
      return models.ifBuilt(`
        select name, tenant as "tenantRef", revision, kind, waiting from ${LIVE_SCHEMA}.triggers t,
          lateral (select exists (select from ${LIVE_SCHEMA}.deliveries where trigger = t.name and tenant is not distinct from t.tenant) as waiting) w
        where waiting or not removed`);
    },
    async waiting(trigger, manualOnly) {
      await models.reachHead(deliveriesProjection);
      const conditions: Condition[] = [
        ["trigger = ?", trigger],
        ["summary ->> 'reason' = ?", manualOnly ? "manual" : undefined],
      ];
      return (await listing<WaitingDelivery>(sql, deliveriesProjection, conditions).page("", WAITING_MAX)).map(
        ({ item }) => item,
      );
    },
    async backlog(trigger) {
      await Promise.allSettled(
        [deliveriesProjection, tasksProjection].map((each) => models.reachHead(each, BACKLOG_WAIT_MS)),
      );
      const [row] = await models.ifBuilt<{ count: number }>(
        `select ((select count(*) from ${LIVE_SCHEMA}.deliveries where trigger = $1)
          + (select count(*) from ${LIVE_SCHEMA}.tasks where trigger = $1 and status = 'QUEUED')
          + (select count(*) filter (where trigger = $1 and status <> 'QUEUED') from ${LIVE_SCHEMA}.tasks where capped))::int as count`,
        [trigger],
      );
      return row?.count ?? 0;
    },
    async lastRun(trigger, subjectRef, statuses) {
      await models.reachHead(tasksProjection);
      const [id] = await models.ids(
        `select id from unnest($3::text[]) wanted, lateral (
          select id, place from ${LIVE_SCHEMA}.tasks 
          where trigger = $1 and coalesce(subject_ref, tenant, '') = $2 and status = wanted           order by place desc limit 1
        ) latest order by place desc limit 1`,
        [trigger, subjectRef ?? models.log.tenantRef ?? "", statuses],
      );
      return id;
    },
    async failures(trigger, since, count) {
      await models.reachHead(tasksProjection);
      // With equalities, Postgres may take an index that is in the order of `place` alone, and read every run.
      const rows = await sql.query<{ failed: boolean }>(
        `select wanted <> 'COMPLETED' as failed from unnest('{COMPLETED,FAILED,PAUSED}'::text[]) wanted, lateral (
          select place, created_at from ${LIVE_SCHEMA}.tasks
          where trigger is not null and (trigger, status) between ($1, wanted) and ($1, wanted)
            and (wanted <> 'PAUSED' or summary ->> 'trouble' is not null)
          order by trigger desc, status desc, place desc limit $3
        ) latest where created_at >= $2 order by place desc limit $3`,
        [trigger, timestamp(since), count],
      );
      return rows.map(({ failed }) => failed);
    },
  };
}

export async function listTriggerHistory(
  models: ReadModels,
  trigger: string,
  allowStale: boolean,
): Promise<Listing<EventRef>> {
  await models.ready(triggerHistoryProjection, allowStale);
  return listing(models.sql, triggerHistoryProjection, [["trigger = ?", trigger]]);
}
