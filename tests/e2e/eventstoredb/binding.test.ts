import { expect, test } from "vitest";
import { refusal } from "../../support/api-client.ts";
import { launch } from "../../support/app.ts";
import { ownDouble } from "../../support/event-server.ts";
import { scratchDatabase, scratchStores } from "../../support/scratch.ts";
import { scripted } from "../../support/scripted-model.ts";
import { serveShop, shopFolder } from "../../support/shop.ts";
import { sql } from "../../support/sql.ts";

const parts = { model: scripted("Done.") };
const DAMAGED = "{ damagedStreams { nodes { taskId } } }";

async function restoreKeys(from, to) {
  for (const table of ["master", "signing", "subjects"].map((name) => `perdure_keys.${name}`)) {
    const [{ rows }] = await sql(from, `select json_agg(each)::text as rows from ${table} each`);
    await sql(to, `delete from ${table}`);
    await sql(to, `insert into ${table} select * from json_populate_recordset(null::${table}, $1)`, [rows]);
  }
}

test("a second database cannot use a log, unless it is told to take it over, and then the first one's server stops", async () => {
  const first = await launch(parts);
  const id = await first.start();
  await first.until(id, "COMPLETED");
  const second = { ...first.stores, DATABASE_URL: await scratchDatabase() };
  await expect(launch(parts, second)).rejects.toThrow(/belongs to another database[\s\S]*--reset-read-models/);

  const keyless = await launch(parts, second, { resetReadModels: true });
  expect((await keyless.query("{ tasks { totalCount } }")).tasks.totalCount).toBe(0);
  expect((await keyless.query(DAMAGED)).damagedStreams.nodes).toContainEqual({ taskId: id });
  expect(await first.app.superseded).toMatchObject(refusal("CONFLICT", "another database"));
  await Promise.all([first.app.stop(), keyless.app.stop()]);

  await restoreKeys(first.stores.DATABASE_URL, second.DATABASE_URL);
  const heir = await launch(parts, second, { resetReadModels: true });
  expect((await heir.query("{ tasks { nodes { id reply } } }")).tasks.nodes).toEqual([{ id, reply: "Done." }]);
  expect((await heir.query(DAMAGED)).damagedStreams.nodes).toEqual([]);
});

test("read models are not reset under a server, even a frozen one whose lease has run out", async () => {
  const stores = await scratchStores();
  const server = await serveShop(shopFolder(), { ...stores, SHOP_WORKER: '{"lease": "500ms"}' });
  server.child.kill("SIGSTOP");
  await expect.poll(() => sql(stores.DATABASE_URL, "select * from perdure_ops.live_processes")).toEqual([]);
  await expect(launch(parts, stores, { resetReadModels: true })).rejects.toThrow("Stop every server");
});

test("a log that was restored to an earlier state stops the server, and the next start says what to do", async () => {
  const double = await ownDouble();
  const stores = { ...(await scratchStores()), EVENTSTORE_URL: double.url };
  const folder = shopFolder();
  const server = await serveShop(folder, stores);
  const kept = await server.api.start({ agent: "chat" });
  await server.api.until(kept, "COMPLETED");
  const backup = { records: [...double.records], streams: new Map(double.streams) };
  await server.api.until(await server.api.start({ agent: "chat" }), "COMPLETED");
  await server.api.query("{ tasks { totalCount } }");

  Object.assign(double, backup);
  expect([await server.exited, server.stderr]).toEqual([1, expect.stringContaining("restored from a backup")]);
  await expect(launch(parts, stores)).rejects.toThrow("--reset-read-models");
  const { api } = await serveShop(folder, stores, ["--reset-read-models"]);
  expect((await api.query("{ tasks { nodes { id } } }")).tasks.nodes).toEqual([{ id: kept }]);
});
