import type { FollowUpStatus } from "../../domain/follow-ups/follow-up.ts";
import { ENDINGS } from "../../domain/task/events.ts";
import type { FollowUpViews } from "../../runtime/follow-ups/follow-ups.ts";
import { oneOf } from "../engine/conditions.ts";
import { type Listing, listing } from "../engine/listing.ts";
import { cleanText, LIVE_SCHEMA } from "../engine/projection.ts";
import { ERASURE_WAIT_MS, type ReadModels } from "../engine/read-models.ts";
import { followUpsProjection } from "./projection.ts";

export function followUpViews(models: ReadModels): FollowUpViews {
  return {
    async openUnder(keyRef) {
      await models.reachHead(followUpsProjection, ERASURE_WAIT_MS);
      return models.ids(
        `select id from ${LIVE_SCHEMA}.follow_ups where status = 'OPEN' and (key_ref = $1 or tenant = $1)`,
        [keyRef],
      );
    },
    async open(agent, subjectRef) {
      await models.reachHead(followUpsProjection);
      return models.ids(
        `select id from ${LIVE_SCHEMA}.follow_ups where status = 'OPEN' and agent = $1 and subject_ref is not distinct from $2
          order by lane, due_at_ms, place`,
        [agent, subjectRef],
      );
    },
    needingWork: (now) =>
      models.ids(
        `select f.id from ${LIVE_SCHEMA}.follow_ups f left join ${LIVE_SCHEMA}.tasks t on t.id = f.task
          where f.status in ('OPEN', 'WORKING') and f.due_at_ms <= $1 and (t.id is null or t.status = any($2))
          order by lane, due_at_ms limit 1000`,
        [now, ENDINGS],
      ),
  };
}

interface FollowUpCriteria {
  agent?: string;
  subjectRef?: string;
  statuses?: readonly FollowUpStatus[];
}

export async function listFollowUps(
  models: ReadModels,
  { agent, subjectRef, statuses }: FollowUpCriteria,
  allowStale: boolean,
): Promise<Listing<string>> {
  await models.ready(followUpsProjection, allowStale);
  return listing(models.sql, followUpsProjection, [
    ["agent = ?", agent && cleanText(agent)],
    ["subject_ref = ?", subjectRef],
    oneOf("status", statuses),
  ]);
}
