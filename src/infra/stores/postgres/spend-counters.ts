import { usageSchema } from "../../../domain/agent/usage.ts";
import { counterOf, type Spent, spentOn } from "../../../domain/spend/caps.ts";
import type { Sql } from "../../../runtime/core/sql.ts";
import type { SpendCounters } from "../../../runtime/spend/guard.ts";

const KEY = "agent, from_ms, until_ms";

export function spendCounters(sql: Sql): SpendCounters {
  return {
    async read(counted, floor) {
      const window = [counterOf(counted), counted.from, counted.until];
      const [spent] = await (floor
        ? sql.query<Spent>(
            `insert into perdure_ops.spend as s values ($1, $2, $3, $4, $5) on conflict (${KEY}) do update
              set tokens = greatest(s.tokens, excluded.tokens), usd = greatest(s.usd, excluded.usd) returning tokens, usd::float8`,
            [...window, floor.tokens, floor.usd],
          )
        : sql.query<Spent>(`select tokens, usd::float8 from perdure_ops.spend where (${KEY}) = ($1, $2, $3)`, window));
      return spent ?? { tokens: 0, usd: 0 };
    },
    async add(windows, call, usage) {
      const { tokens, usd } = spentOn(usage);
      // In one order, so that two of these cannot wait for each other.
      const added = await sql.query(
        `with charge as (insert into perdure_ops.charges values ($6, $7) on conflict do nothing returning 1)
          insert into perdure_ops.spend as s select *, $4::float8, $5::numeric from unnest($1::text[], $2::bigint[], $3::bigint[])
          where exists (select from charge) order by 1, 2, 3
          on conflict (${KEY}) do update set tokens = s.tokens + excluded.tokens, usd = s.usd + excluded.usd returning 1`,
        [
          windows.map(counterOf),
          windows.map(({ from }) => from),
          windows.map(({ until }) => until),
          tokens,
          usd,
          call,
          JSON.stringify(usage),
        ],
      );
      if (added.length > 0) return usage;
      const [first] = await sql.query<{ usage: unknown }>("select usage from perdure_ops.charges where call = $1", [
        call,
      ]);
      return usageSchema.safeParse(first?.usage).data ?? usage;
    },
  };
}
