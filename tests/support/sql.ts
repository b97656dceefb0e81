import pg from "pg";

/** Gives the rows of the last statement. */
export const sql = async (url, text, values = undefined) => (await sqlEach(url, [{ text, values }]))[0];

/** Gives the rows of each query. They share a connection, which costs far more than a query does. */
export async function sqlEach(url, queries) {
  const client = new pg.Client(url);
  await client.connect();
  try {
    const rows = [];
    for (const query of queries) rows.push([await client.query(query)].flat().at(-1).rows);
    return rows;
  } finally {
    await client.end();
  }
}
