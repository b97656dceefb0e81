import type { Outline } from "../../../domain/deploys/outline.ts";
import type { Sql } from "../../../runtime/core/sql.ts";
import type { Listings } from "../../tools/mcp/servers.ts";

/** While servers of two configs run side by side, the one that started last is taken to be what runs. */
export async function recordOutline(sql: Sql, outline: Outline, listings: Listings): Promise<void> {
  await sql.query(
    "update perdure_ops.deployed set outline = $1, listings = $2 where outline is distinct from $1 or listings <> $2",
    [outline, JSON.stringify(listings)],
  );
}

export async function recordedOutline(sql: Sql): Promise<{ outline: Outline | null; listings: Listings }> {
  const [row] = await sql.query<{ outline: Outline | null; listings: string | null }>(
    "select * from perdure_ops.deployed",
  );
  return { outline: row?.outline ?? null, listings: JSON.parse(row?.listings ?? "{}") };
}
