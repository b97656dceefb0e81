import pg from "pg";

/** Gives the rows of the last statement. */
export async function sql(url, text, values = undefined) {
  const client = new pg.Client(url);
  await client.connect();
  try {
    return [await client.query(text, values)].flat().at(-1).rows;
  } finally {
    await client.end();
  }
}
