import type { ExchangesBy } from "../../runtime/gateway/runs.ts";
import { LIVE_SCHEMA } from "../engine/projection.ts";
import type { ReadModels } from "../engine/read-models.ts";
import { exchangesProjection } from "./projection.ts";

/** Runs that say the same things have the same digests. Only this many of the newest are told apart. */
const ALIKE_MAX = 500;

export const exchangesBy =
  (models: ReadModels): ExchangesBy =>
  async (digests) => {
    await models.reachHead(exchangesProjection);
    return models.sql.query(
      `select e.digest, e.task, e.request, e.reply,
          not exists (select from ${LIVE_SCHEMA}.exchanges later where later.task = e.task and later.reply > e.reply) as "isLast"
        from unnest($1::text[]) with ordinality wanted (digest, rank), lateral (
          select * from ${LIVE_SCHEMA}.exchanges where digest = wanted.digest order by place desc limit ${ALIKE_MAX}
        ) e
        order by rank, 5 desc, e.place desc limit ${ALIKE_MAX}`,
      [digests],
    );
  };
