import pg from "pg";
import { expect, onTestFinished, test } from "vitest";
import { Database } from "../../../src/infra/stores/postgres/database.ts";
import { scratchStores } from "../../support/scratch.ts";
import { sql } from "../../support/sql.ts";

test("a statement that loses a deadlock, as a list can to a rebuild's swap, runs again and takes effect once", async () => {
  const { DATABASE_URL: url } = await scratchStores();
  await sql(url, "create table first (n int); create table gate (); create table last ()");
  const database = await Database.connect(url);
  const [swap, keeper] = [new pg.Client(url), new pg.Client(url)];
  await Promise.all([swap.connect(), keeper.connect()]);
  onTestFinished(() => Promise.all([swap.end(), keeper.end(), database.close()]));
  const waitingOn = (table) =>
    sql(
      url,
      `select from pg_locks where relation = '${table}'::regclass and not granted
      and database = (select oid from pg_database where datname = current_database())`,
    );

  // The gate holds the statement back until the swap waits for it, so it is the one that closes the circle.
  await keeper.query("begin; lock gate");
  await swap.query("set deadlock_timeout = '1h'; begin; lock last");
  const statement = database.query("insert into first values (1); table gate; table last");
  await expect.poll(() => waitingOn("gate")).toHaveLength(1);
  const swapped = swap.query("lock first; commit");
  await expect.poll(() => waitingOn("first")).toHaveLength(1);
  await keeper.query("commit");

  await Promise.all([statement, swapped]);
  expect(await sql(url, "table first")).toEqual([{ n: 1 }]);
});
