import type { Context } from "./context.ts";

/** Reads every row or fails with the row limit, because a partial list of totals would look complete. */
export async function wholeList<Row>(context: Context, read: (limit: number) => Promise<Row[]>): Promise<Row[]> {
  const { pageSize, rowsPerRequest } = context.services.limits;
  // Even a short answer takes a scan, so it costs a page.
  context.chargeRows(pageSize);
  const rows = await read(rowsPerRequest + 1);
  context.chargeRows(Math.max(0, rows.length - pageSize));
  return rows;
}
