import { badInput } from "../../domain/core/errors.ts";
import { groupsOf } from "../../domain/core/lists.ts";
import type { Dimension } from "../../domain/log/dimensions.ts";
import { type Condition, whereOf } from "./conditions.ts";
import { allRows } from "./packs.ts";
import type { Projection } from "./projection.ts";
import type { ReadModels } from "./read-models.ts";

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
  TENANT: "tenant",
};
export const dayOf = (column: string): string => `(${column} at time zone 'UTC')::date::text`;

interface Grouping {
  by: readonly Dimension[];
  /** Each dimension's value, in SQL. */
  columns: Partial<Record<Dimension, string>>;
  tokens?: string;
  usd?: string;
  limit: number;
}

/** The largest first. */
export async function grouped(
  { sql, log }: ReadModels,
  projection: Projection,
  conditions: Condition[],
  { by, columns, tokens = "null", usd = "null", limit }: Grouping,
): Promise<Group[]> {
  const dimensions = [...new Set(by)];
  const keys = dimensions.map((dimension) => {
    const column = columns[dimension];
    if (!column) throw badInput(`These cannot be grouped by ${dimension}, only by ${Object.keys(columns).join(", ")}.`);
    return column;
  });
  const { where, packs, values } = whereOf(conditions);
  const rows = allRows(projection, { packs, usedBy: [where, ...keys, tokens, usd].join() });
  const groups = await sql.query<Group>(
    `select array[${keys.join(", ")}]::text[] as key, count(*)::float8, (${tokens})::float8 as tokens, (${usd})::float8 as "costUsd"
     from ${rows} ${projection.name} where ${where} group by ${keys.join(", ") || "()"} order by 2 desc, 1 limit ${limit}`,
    values,
  );
  const at = dimensions.indexOf("TENANT");
  const nameGroups = async ([ref, own]: [string | null | undefined, Group[]]) => {
    const tenant = ref ? ((await log.tenantName(ref)) ?? `(erased ${ref})`) : null;
    for (const { key } of own) key[at] = tenant;
  };
  if (at >= 0) await Promise.all([...groupsOf(groups, ({ key }) => key[at])].map(nameGroups));
  return groups;
}
