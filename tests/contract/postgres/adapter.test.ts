import pg from "pg";
import { describe, expect, onTestFinished, test } from "vitest";
import { Database } from "../../../src/infra/stores/postgres/database.ts";
import { migrate } from "../../../src/infra/stores/postgres/migrate.ts";
import { MIGRATIONS } from "../../../src/infra/stores/postgres/migrations.ts";
import { SYSTEM_CLOCK } from "../../../src/runtime/core/clock.ts";
import { retryWhileUnavailable } from "../../../src/runtime/core/retry.ts";
import { NO_STREAM, START } from "../../../src/runtime/log/event-store.ts";
import { sleep, times } from "../../support/async.ts";
import { behindPgBouncer } from "../../support/pgbouncer.ts";
import { faultyProxy } from "../../support/proxy.ts";
import { postgresStores, scratchDatabase } from "../../support/scratch.ts";
import { sql } from "../../support/sql.ts";
import { collect, openLog, rawEvent } from "../../support/storage.ts";
import { eventStoreContract } from "../stores/contract.ts";

describe("the contract", () => eventStoreContract(postgresStores));

const open = async () => openLog(await postgresStores());
const streams = (events) => events.map(({ stream }) => stream);

/** Another client, stopped in the middle of an append. */
async function openAppend({ DATABASE_URL }, stream) {
  const client = new pg.Client(DATABASE_URL).on("error", () => {});
  await client.connect();
  onTestFinished(() => client.end());
  await client.query("begin");
  await client.query("select perdure_log.append($1, $2)", [
    [0, -1, 1, 1, stream.length, 1, 1, 0],
    Buffer.concat([Buffer.alloc(48), Buffer.from(`${stream}A{`)]),
  ]);
  return client;
}

test("appends that arrive during a commit share the next two", async () => {
  const { store, stores } = await open();
  await Promise.all(times(50, (n) => store.append(`perdure.task-${n}`, NO_STREAM, [rawEvent()])));
  expect(await sql(stores.DATABASE_URL, "select count(distinct xmin::text)::int from perdure_log.appends")).toEqual([
    { count: 3 },
  ]);
});

test("one bad append does not fail its batch", async () => {
  const { store } = await open();
  const appends = times(5, (n) =>
    store.append(`perdure.task-${n}`, NO_STREAM, [{ ...rawEvent(), ...(n === 2 && { id: "no uuid" }) }]),
  );
  expect((await Promise.allSettled(appends)).map(({ status }) => status[0]).join("")).toBe("ffrff");
});

test("a reader never passes an event that commits late", async () => {
  const { store, stores } = await open();
  const seen = collect(store, START);
  const slow = await openAppend(stores, "perdure.task-slow");
  const fast = store.append("perdure.task-fast", NO_STREAM, [rawEvent()]);
  await sleep(300);
  expect(seen).toEqual([]);
  await slow.query("commit");
  await fast;
  await expect.poll(() => streams(seen)).toEqual(["perdure.task-slow", "perdure.task-fast"]);
});

test("a rolled-back append and an idle transaction do not stall a reader", async () => {
  const { store, stores } = await open();
  const other = await openAppend(stores, "perdure.task-never");
  await other.query("rollback; begin; select pg_current_xact_id()");
  await store.append("perdure.task-next", NO_STREAM, [rawEvent()]);
  const seen = collect(store, START);
  await expect.poll(() => streams(seen)).toEqual(["perdure.task-next"]);
});

test("a writer that freezes while it holds the lock is evicted, also behind PgBouncer", async () => {
  const { store, stores } = await openLog((await behindPgBouncer(await postgresStores())).stores);
  await openAppend(stores, "perdure.task-frozen");
  const event = rawEvent();
  await retryWhileUnavailable(SYSTEM_CLOCK, 20_000, () => store.append("perdure.task-next", NO_STREAM, [event]));
  expect(streams(await store.readAll(START, 10))).toEqual(["perdure.task-next"]);
});

test("a half-open LISTEN connection loses no event, and is replaced", async () => {
  const { store: writer, stores } = await open();
  const proxy = await faultyProxy(stores.DATABASE_URL);
  let listens = 0;
  proxy.onRequest = (bytes) => {
    if (bytes.includes("listen ")) listens++;
  };
  const seen = collect((await openLog({ ...stores, DATABASE_URL: proxy.url })).store, START);
  proxy.silence((link) => link.opening.includes("listen "));
  await writer.append("perdure.task-a", NO_STREAM, [rawEvent()]);
  await expect.poll(() => seen.length).toBe(1);
  await expect.poll(() => listens).toBe(2);
});

describe("migrations", () => {
  async function connect(url) {
    const database = await Database.connect(url);
    onTestFinished(() => database.close());
    return database;
  }

  test("processes that start together apply each once", async () => {
    const url = await scratchDatabase();
    await Promise.all(times(4, async () => migrate(await connect(url))));
    expect(await sql(url, "select from perdure_ops.migrations")).toHaveLength(MIGRATIONS.length);
  });

  test("one that fails changes nothing", async () => {
    const url = await scratchDatabase();
    await expect(migrate(await connect(url), [...MIGRATIONS, "select nonsense"])).rejects.toThrow(
      "Nothing was changed",
    );
    expect(await sql(url, "select from pg_namespace where nspname like 'perdure%'")).toEqual([]);
  });

  test("a database of a later release is refused", async () => {
    const database = await connect(await scratchDatabase());
    await migrate(database, [...MIGRATIONS, "select"]);
    await expect(migrate(database)).rejects.toThrow("later release");
  });
});
