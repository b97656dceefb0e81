import { LIVE_SCHEMA } from "../engine/projection.ts";
import type { ReadModels } from "../engine/read-models.ts";

/** Counts of the open tasks that may need a person. Each reads only its own tasks, through an index. */

async function countsBy(models: ReadModels, name: string, from: string): Promise<Record<string, number>> {
  const text = `select ${name} as name, count(*)::int from ${LIVE_SCHEMA}.tasks ${from} group by 1`;
  const rows = await models.sql.query<{ name: string; count: number }>(text);
  return Object.fromEntries(rows.map((row) => [row.name, row.count]));
}

export const pausedByCause = (models: ReadModels) =>
  countsBy(models, "coalesce(summary -> 'trouble' ->> 'cause', 'request')", "where status = 'PAUSED'");

export const waitingByReason = (models: ReadModels) =>
  countsBy(models, "reason", ", jsonb_array_elements_text(waiting_for) reason where waiting_for is not null");

export const countCapped = async (models: ReadModels): Promise<number> =>
  (await countsBy(models, "'capped'::text", "where capped")).capped ?? 0;
