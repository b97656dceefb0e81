import type { Spent } from "../../domain/spend/caps.ts";
import type { SpendCounters } from "../../runtime/spend/guard.ts";
import type { Sql } from "../../runtime/sql.ts";

const KEY = "agent, from_ms, until_ms";

export function spendCounters(sql: Sql): SpendCounters {
  return {
    async read({ agent, from, until }, floor) {
      const window = [agent ?? "", from, until];
      const [spent] = await (floor
        ? sql.query<Spent>(
            `insert into perdure_ops.spend as s values ($1, $2, $3, $4, $5) on conflict (${KEY}) do update
              set tokens = greatest(s.tokens, excluded.tokens), usd = greatest(s.usd, excluded.usd) returning tokens, usd::float8`,
            [...window, floor.tokens, floor.usd],
          )
        : sql.query<Spent>(`select tokens, usd::float8 from perdure_ops.spend where (${KEY}) = ($1, $2, $3)`, window));
      return spent ?? { tokens: 0, usd: 0 };
    },
    async add(windows, { tokens, usd }) {
      // In one order, so that two of these cannot wait for each other.
      await sql.query(
        `insert into perdure_ops.spend as s select *, $4::float8, $5::numeric from unnest($1::text[], $2::bigint[], $3::bigint[]) order by 1, 2, 3
          on conflict (${KEY}) do update set tokens = s.tokens + excluded.tokens, usd = s.usd + excluded.usd`,
        [
          windows.map(({ agent }) => agent ?? ""),
          windows.map(({ from }) => from),
          windows.map(({ until }) => until),
          tokens,
          usd,
        ],
      );
    },
  };
}
