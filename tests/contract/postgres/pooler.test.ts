import { join } from "node:path";
import pg from "pg";
import { expect, onTestFinished, test } from "vitest";
import { backUp, restore } from "../../../src/app/backup.ts";
import { rotateMasterKey } from "../../../src/app/maintenance.ts";
import { DataFolder } from "../../../src/infra/core/data-folder.ts";
import { Database } from "../../../src/infra/stores/postgres/database.ts";
import { housekeeping } from "../../../src/infra/stores/postgres/housekeeping.ts";
import { announce, liveMembers } from "../../../src/infra/stores/postgres/presence.ts";
import { NO_STREAM } from "../../../src/runtime/log/event-store.ts";
import { launch } from "../../support/app.ts";
import { times } from "../../support/async.ts";
import { behindPgBouncer, startPgBouncer } from "../../support/pgbouncer.ts";
import { faultyProxy, freePort } from "../../support/proxy.ts";
import { postgresStores, scratchDatabase, scratchFolder } from "../../support/scratch.ts";
import { scripted } from "../../support/scripted-model.ts";
import { sql } from "../../support/sql.ts";
import { openLog, rawEvent } from "../../support/storage.ts";

async function connect(url) {
  const database = await Database.connect(url);
  onTestFinished(() => database.close());
  return database;
}

test("a server behind PgBouncer has two direct connections, and leaves nothing in the pooler's", async () => {
  const { stores } = await behindPgBouncer(await postgresStores(), { default_pool_size: 1 });
  const direct = await faultyProxy(stores.DATABASE_DIRECT_URL);
  const links = new Set();
  let most = 0;
  direct.onRequest = (_bytes, link) => {
    links.add(link);
    most = Math.max(most, direct.connections);
  };
  const api = await launch({ model: scripted("Done.") }, { ...stores, DATABASE_DIRECT_URL: direct.url });
  await Promise.all(times(5, async () => api.until(await api.start({ subject: "ana" }), "COMPLETED")));
  await api.query("mutation { rebuild { events } }");
  expect((await api.query("{ tasks { totalCount } }")).tasks.totalCount).toBe(5);
  // One more has checked the address, and closed before these opened.
  expect([most, links.size]).toEqual([2, 3]);
  const leftOver = `
    select name from pg_settings where source = 'session' and name <> 'application_name'
    union all select name from pg_prepared_statements union all select pg_listening_channels()
    union all select locktype from pg_locks where pid = pg_backend_pid() and locktype = 'advisory'`;
  expect(await sql(stores.DATABASE_URL, leftOver)).toEqual([]);
});

test("each kind of statement has Perdure's settings behind PgBouncer, and gives only its own rows", async () => {
  const database = await connect((await startPgBouncer((await postgresStores()).DATABASE_URL)).url);
  const cost = "select current_setting('random_page_cost') as cost";
  for (const values of [undefined, [true], [true]])
    expect(await database.query(values ? `${cost} where $1` : cost, values, { name: "cost" })).toEqual([
      { cost: "1.1" },
    ]);
  expect(await database.query("set transaction isolation level repeatable read; select 1")).toEqual([]);
  await expect(database.query("select 1 / $1", [0])).rejects.toThrow("division by zero");
});

test("a pooler in session mode needs no direct address", async () => {
  const { stores } = await behindPgBouncer(await postgresStores(), { pool_mode: "session" });
  const { store } = await openLog({ ...stores, DATABASE_DIRECT_URL: undefined });
  await store.append("perdure.task-a", NO_STREAM, [rawEvent()]);
  expect(await store.read("perdure.task-a", 0, 10)).toHaveLength(1);
});

test.each([0, 1])("an address that cannot hold a session is refused, with server_round_robin %i", async (inTurn) => {
  const { stores } = await behindPgBouncer(await postgresStores(), { server_round_robin: inTurn });
  // With two connections idle, the pooler has a choice.
  await Promise.all(times(2, () => sql(stores.DATABASE_URL, "select pg_sleep(0.05)")));
  await expect(openLog({ ...stores, DATABASE_DIRECT_URL: undefined })).rejects.toThrow(
    /^DATABASE_URL names a pooler in transaction mode.*Set DATABASE_DIRECT_URL/,
  );
  await expect(openLog({ ...stores, DATABASE_DIRECT_URL: stores.DATABASE_URL })).rejects.toThrow(
    /^DATABASE_DIRECT_URL names a pooler in transaction mode/,
  );
});

test("a wrong direct address is refused, and its password is not shown", async () => {
  const stores = await postgresStores();
  const openWith = (DATABASE_DIRECT_URL, more = {}) => openLog({ ...stores, DATABASE_DIRECT_URL, ...more });
  const other = Object.assign(new URL(stores.DATABASE_URL), { pathname: "postgres" }).href;
  await expect(openWith(other)).rejects.toThrow("is not the one that DATABASE_URL reaches");
  await expect(openWith(other, { DATABASE_URL: undefined })).rejects.toThrow("but DATABASE_URL is not");
  await expect(openWith("db:5432")).rejects.toThrow("DATABASE_DIRECT_URL must look like");
  const { message } = await openWith(`postgres://me:hunter2@127.0.0.1:${await freePort()}/db`).catch((error) => error);
  expect(message).toMatch(/ECONNREFUSED.*Check DATABASE_DIRECT_URL/);
  expect(message).not.toContain("hunter2");
});

test("a backup, a restore and a new master key need only the pooler", async () => {
  const { stores, log } = await openLog(await postgresStores());
  await log.keyring.ensure("ana");
  const pooler = await startPgBouncer(stores.DATABASE_URL);
  const folder = new DataFolder(scratchFolder());
  const file = join(folder.path, "all.gz");
  await backUp({ ...stores, DATABASE_URL: pooler.url }, folder, file);
  const target = await scratchDatabase();
  const pooled = { ...stores, DATABASE_URL: Object.assign(new URL(target), { port: new URL(pooler.url).port }).href };
  await restore(pooled, folder, file);
  const next = Buffer.alloc(32, 9).toString("base64");
  await rotateMasterKey({ ...pooled, PERDURE_NEW_MASTER_KEY: next }, folder);
  const { keyring } = await openLog({ DATABASE_URL: target, PERDURE_MASTER_KEY: next });
  expect((await keyring.ensure("ana")).ref).toBe((await log.keyring.ensure("ana")).ref);
});

test("a pooler that has lost its server is an outage, in which a process gives up its lease", async () => {
  const direct = await postgresStores();
  const upstream = await faultyProxy(direct.DATABASE_URL);
  const pooler = await startPgBouncer(upstream.url, { query_wait_timeout: 0.1, server_login_retry: 0.1 });
  const { database } = await openLog({ ...direct, DATABASE_URL: pooler.url, DATABASE_DIRECT_URL: direct.DATABASE_URL });
  const presence = await announce(database, { id: "me", roles: ["worker"] }, 400);
  onTestFinished(() => presence.close());
  const observer = await connect(direct.DATABASE_URL);
  upstream.refusing = true;
  upstream.cut();
  await expect(database.query("select")).rejects.toMatchObject({ code: "UNAVAILABLE", cause: { code: "08P01" } });
  await expect.poll(() => liveMembers(observer)).toEqual([]);
  upstream.refusing = false;
  await expect.poll(() => liveMembers(observer)).toMatchObject([{ id: "me" }]);
});

test("a client that freezes behind PgBouncer while it blocks others is disconnected", async () => {
  const { url } = await startPgBouncer((await postgresStores()).DATABASE_URL);
  const database = await connect(url);
  const frozen = new pg.Client({ connectionString: url, application_name: "perdure" }).on("error", () => {});
  await frozen.connect();
  onTestFinished(() => frozen.end());
  await frozen.query("begin; lock perdure_ops.leaders");
  const blocked = database.query("select from perdure_ops.leaders");
  const job = housekeeping(database).find(({ name }) => name.includes("frozen"));
  await expect.poll(job.run, { interval: 500 }).toHaveLength(1);
  expect(await blocked).toEqual([]);
});
