import { expect, onTestFinished, test } from "vitest";
import { Database } from "../../../src/infra/stores/postgres/database.ts";
import { launch } from "../../support/app.ts";
import { startPgBouncer } from "../../support/pgbouncer.ts";
import { serve, writeConfig } from "../../support/process.ts";
import { postgresStores, scratchDatabase, scratchFolder } from "../../support/scratch.ts";
import { scripted } from "../../support/scripted-model.ts";
import { sql } from "../../support/sql.ts";

const setDefault = (url, value) =>
  sql(url, `alter database ${new URL(url).pathname.slice(1)} set synchronous_commit = ${value}`);

test("events and keys wait for the disk in a database that has synchronous_commit off", async () => {
  const stores = await postgresStores();
  const url = stores.DATABASE_URL;
  await setDefault(url, "off");
  const api = await launch({ model: scripted("Done.") }, stores);
  await sql(
    url,
    `create table commits (schema text, setting text);
     create function note() returns trigger language plpgsql as $$ begin
       insert into public.commits values (tg_table_schema, current_setting('synchronous_commit')); return null; end $$;
     do $$ declare each record; begin
       for each in select * from pg_tables where schemaname in ('perdure_log', 'perdure_keys') loop
         execute format('create trigger noted after insert on %I.%I execute function note()', each.schemaname, each.tablename);
       end loop; end $$`,
  );
  await api.until(await api.start({ subject: "ana" }), "COMPLETED");
  expect(await sql(url, "select distinct * from commits order by 1")).toEqual([
    { schema: "perdure_keys", setting: "on" },
    { schema: "perdure_log", setting: "on" },
  ]);
});

test.each([
  ["off", "on"],
  ["local", "local"],
  ["remote_apply", "remote_apply"],
])("synchronous_commit %s is %s for statements and for transactions, also behind PgBouncer", async (given, used) => {
  const url = await scratchDatabase();
  await setDefault(url, given);
  const pooler = await startPgBouncer(url, { default_pool_size: 1 });
  const show = "show synchronous_commit";
  for (const address of [url, pooler.url]) {
    const database = await Database.connect(address);
    onTestFinished(() => database.close());
    const found = [
      ...(await database.query(show)),
      ...(await database.query("select current_setting($1) as synchronous_commit", ["synchronous_commit"])),
      ...(await database.inTransaction("", (client) => client.query(show))).rows,
    ];
    expect(found.map((row) => row.synchronous_commit)).toEqual([used, used, used]);
  }
  // The pooler's other clients keep the default.
  expect(await sql(pooler.url, show)).toEqual([{ synchronous_commit: given }]);
});

test("a server says so when Postgres has fsync off, as that of the tests has", async () => {
  const cwd = writeConfig(
    scratchFolder(),
    "models: { default: { script: [Hi] } }\nagents: { a: { instructions: Hi } }",
    "yaml",
  );
  const server = await serve(cwd, await postgresStores());
  expect((await server.printed(/"level":"(\w+)".*has fsync off/))[1]).toBe("warn");
});
