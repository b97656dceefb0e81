import type { Outline } from "../../../domain/deploys/outline.ts";
import { decryptText, encryptText, type Owner } from "../../../domain/log/owner.ts";
import type { Sql } from "../../../runtime/core/sql.ts";
import type { Listings } from "../../tools/mcp/servers.ts";

const LISTINGS = "MCP listings";

/** While servers of two configs run side by side, the one that started last is taken to be what runs. */
export async function recordOutline(sql: Sql, deployment: Owner, outline: Outline, listings: Listings): Promise<void> {
  await sql.query(
    "update perdure_ops.deployed set outline = $1, listings = $2 where outline is distinct from $1 or listings is distinct from $2",
    [outline, encryptText(deployment, LISTINGS, JSON.stringify(listings))],
  );
}

export async function recordedOutline(
  sql: Sql,
  deployment: Owner,
): Promise<{ outline: Outline | null; listings: Listings }> {
  const [row] = await sql.query<{ outline: Outline | null; listings: Buffer | null }>(
    "select * from perdure_ops.deployed",
  );
  const listings = row?.listings && decryptText(deployment, LISTINGS, row.listings);
  return { outline: row?.outline ?? null, listings: JSON.parse(listings ?? "{}") };
}
