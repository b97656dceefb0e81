import type { Context } from "./context.ts";

/** For totals, where a part would pass for the whole: every row, or a refusal that names the limit on rows. */
export async function wholeList<Row>(context: Context, read: (limit: number) => Promise<Row[]>): Promise<Row[]> {
  const { pageSize, rowsPerRequest } = context.services.limits;
  // Even a short answer takes a scan, so it costs a page.
  context.chargeRows(pageSize);
  const rows = await read(rowsPerRequest + 1);
  context.chargeRows(Math.max(0, rows.length - pageSize));
  return rows;
}
