import type { SpendWindow, Spent } from "../../domain/spend/caps.ts";
import type { CappedTasks } from "../../runtime/spend/release.ts";
import { LIVE_SCHEMA } from "../engine/projection.ts";
import type { ReadModels } from "../engine/read-models.ts";
import { spendProjection } from "./projection.ts";

/** A projector that is away does not stop model calls: the counters go on without it. */
export async function loggedSpend(models: ReadModels, { agent, tenantRef, from, until }: SpendWindow): Promise<Spent> {
  await models.reachHead(spendProjection).catch(() => {});
  const [spent] = await models.ifBuilt<Spent>(
    `select coalesce(sum(tokens), 0) as tokens, coalesce(sum(usd), 0)::float8 as usd from ${LIVE_SCHEMA}.spend
      where from_ms >= $2 and from_ms < $3 and agent = coalesce($1, agent) and ($4::text is null or tenant = $4)`,
    [agent, from, until, tenantRef ?? null],
  );
  return spent ?? { tokens: 0, usd: 0 };
}

export function cappedTasks(models: ReadModels): CappedTasks {
  return {
    payers: () => models.ifBuilt(`select distinct agent, tenant as "tenantRef" from ${LIVE_SCHEMA}.tasks where capped`),
    of: ({ agent, tenantRef }) =>
      models.ids(
        `select id from ${LIVE_SCHEMA}.tasks where capped and agent = $1 and tenant is not distinct from $2 order by place limit 500`,
        [agent, tenantRef],
      ),
  };
}
