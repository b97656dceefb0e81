import type { Outline } from "../../../domain/deploys/outline.ts";
import type { Sql } from "../../../runtime/core/sql.ts";

/** While servers of two configs run side by side, the one that started last is taken to be what runs. */
export async function recordOutline(sql: Sql, outline: Outline): Promise<void> {
  await sql.query("update perdure_ops.deployed set outline = $1 where outline is distinct from $1", [outline]);
}

export async function recordedOutline(sql: Sql): Promise<Outline | null> {
  const [row] = await sql.query<{ outline: Outline | null }>("select outline from perdure_ops.deployed");
  return row?.outline ?? null;
}
