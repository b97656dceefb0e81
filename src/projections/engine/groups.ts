import { badInput } from "../../domain/core/errors.ts";
import type { Sql } from "../../runtime/core/sql.ts";
import { type Condition, whereOf } from "./listing.ts";
import { LIVE_SCHEMA, type Projection } from "./projection.ts";

const DIMENSIONS = ["AGENT", "AGENT_VERSION", "MODEL", "TOOL", "EFFECT", "TYPE", "STATUS", "ACTOR", "DAY"] as const;
export type Dimension = (typeof DIMENSIONS)[number];

export interface Group {
  key: (string | null)[];
  count: number;
  tokens: number | null;
  costUsd: number | null;
}

export const SHARED_DIMENSIONS = {
  AGENT: "agent",
  AGENT_VERSION: "agent_version",
  MODEL: "model",
  TOOL: "tool",
  EFFECT: "upper(effect)",
};
export const dayOf = (column: string): string => `(${column} at time zone 'UTC')::date::text`;

export function pick(columns: Partial<Record<Dimension, string>>, by: readonly Dimension[]): string[] {
  return [...new Set(by)].map((dimension) => {
    const column = columns[dimension];
    if (!column) throw badInput(`These cannot be grouped by ${dimension}, only by ${Object.keys(columns).join(", ")}.`);
    return column;
  });
}

/** The largest first. */
export function grouped(
  sql: Sql,
  { name }: Projection,
  conditions: Condition[],
  keys: string[],
  tokens: string,
  usd: string,
  limit: number,
): Promise<Group[]> {
  const { where, values } = whereOf(conditions);
  return sql.query(
    `select array[${keys.join(", ")}]::text[] as key, count(*)::float8, (${tokens})::float8 as tokens, (${usd})::float8 as "costUsd"
      from ${LIVE_SCHEMA}.${name} where ${where} group by ${keys.join(", ") || "()"} order by 2 desc, 1 limit ${limit}`,
    values,
  );
}
