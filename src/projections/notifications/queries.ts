import type { Instant } from "../../domain/core/time.ts";
import { oneOf } from "../engine/conditions.ts";
import type { Listing } from "../engine/listing.ts";
import { listing } from "../engine/listing.ts";
import { LIVE_SCHEMA } from "../engine/projection.ts";
import type { ReadModels } from "../engine/read-models.ts";
import { notificationsProjection } from "./projection.ts";

const AT_ONCE_FOR_A_CHANNEL = 20;

export function dueNotifications(models: ReadModels, now: Instant): Promise<string[]> {
  return models.ids(
    `select id from (
      select id, row_number() over (partition by channel order by due_at_ms, place) as number
      from ${LIVE_SCHEMA}.notifications where due_at_ms <= $1
    ) due where number <= ${AT_ONCE_FOR_A_CHANNEL} order by number`,
    [now],
  );
}

export async function listNotifications(
  models: ReadModels,
  statuses: readonly string[] | undefined,
  allowStale: boolean,
): Promise<Listing<string>> {
  await models.ready(notificationsProjection, allowStale);
  return listing(models.sql, notificationsProjection, [oneOf("status", statuses)]);
}
