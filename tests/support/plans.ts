/** The rows that a node of a plan and those under it have handled, over all their loops. */
function rowsIn(node) {
  // `pg_locks` has a row for each lock that any other test holds on the server, so only its scans are counted.
  if (node["Function Name"] === "pg_lock_status") return node["Actual Loops"];
  const each = ["Actual Rows", "Rows Removed by Filter", "Rows Removed by Join Filter"].map((name) => node[name] ?? 0);
  const own = node["Actual Loops"] * Math.max(1, each[0] + each[1] + each[2]);
  return (node.Plans ?? []).reduce((sum, inner) => sum + rowsIn(inner), own);
}

/** Runs the statement, and gives the rows and the pages that Postgres handled for it. */
export async function workOf(sql, text, values = undefined, { name, ...options } = {}) {
  const [row] = await sql.query(`explain (analyze, buffers, timing off, format json) ${text}`, values, options);
  const [{ Plan: plan }] = row["QUERY PLAN"];
  return rowsIn(plan) + plan["Shared Hit Blocks"] + plan["Shared Read Blocks"];
}

/** An `Sql` that adds up the work of its statements. One that writes runs only under `explain`, and so gives no rows. */
export function metered(sql) {
  const meter = {
    work: 0,
    async query(text, values, options) {
      meter.work += await workOf(sql, text, values, options);
      return /\b(insert into|delete from)\b/.test(text) ? [] : sql.query(text, values, options);
    },
  };
  return meter;
}
