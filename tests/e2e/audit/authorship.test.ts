import { join } from "node:path";
import { expect, inject, test } from "vitest";
import { CUT_OVER_STREAM } from "../../../src/domain/audit/events.ts";
import { taskStream } from "../../../src/domain/log/streams.ts";
import { wrap } from "../../../src/runtime/log/codec.ts";
import { launch } from "../../support/app.ts";
import { sealLog, verifyLog, verifyTask } from "../../support/audit.ts";
import { RELEASES_FOLDER, restored } from "../../support/backups.ts";
import { MemoryKeyring } from "../../support/in-memory.ts";
import { eventsInTable, replaceInTable } from "../../support/log-rows.ts";
import { scripted } from "../../support/scripted-model.ts";
import { sql } from "../../support/sql.ts";
import { loggedEvents, openLog } from "../../support/storage.ts";
import { refunds } from "../../support/unfinished-task.ts";

const UNSEALED = { roles: ["api", "worker", "projector"] };

/** Appends a well-formed event with no key of the deployment's, and gives the finding that must name it. */
async function forge(api, id, change = {}) {
  const stream = taskStream(id);
  const last = await api.app.core.log.last(stream);
  const fields = { type: "TaskErased", version: 1, data: {}, at: Date.now(), actor: { id: "admin" } };
  const links = { causationId: null, correlationId: id, tenantRef: null };
  const { bytes } = wrap(new MemoryKeyring().deployment, stream, last, { ...fields, ...links }, null, null);
  await (await openLog(api.stores)).store.append(stream, last.revision, [{ ...bytes, ...change }]);
  return { ok: false, problems: [{ stream, revision: last.revision + 1, message: expect.stringContaining("MAC") }] };
}

test.each([
  ["a MAC of their own", {}],
  ["no MAC", { mac: undefined }],
])("an event that someone appends with %s is named, also once it is sealed and built upon", async (_name, change) => {
  const api = await launch({ model: scripted("Done.") }, undefined, UNSEALED);
  const { id } = await api.until(await api.start({ conversation: true }), "WAITING");
  const found = await forge(api, id, change);
  expect(await verifyTask(api, id)).toMatchObject(found);
  await api.cancel(id);
  await sealLog(api);
  expect([await verifyLog(api), await verifyTask(api, id)]).toMatchObject([found, found]);
});

test.runIf(inject("log") === "postgres")("no position, count or padding of a row hides a forged event", async () => {
  const api = await launch({ model: scripted("Done.") }, undefined, { roles: ["api", "worker"] });
  const { id } = await api.until(await api.start(), "COMPLETED");
  await sealLog(api);
  const found = await forge(api, id, { mac: undefined });
  const run = (text) => sql(api.stores.DATABASE_URL, `update perdure_log.appends set ${text}`);
  await run("count = 600");
  expect([await verifyLog(api), await verifyTask(api, id)]).toMatchObject([found, found]);
  await run(
    "count = 1, headers = headers || convert_to(repeat(' ', 9000000), 'utf8') where types like 'ModelReplied%'",
  );
  expect(await verifyLog(api)).toMatchObject(found);
  await run("position = -7 where types = 'TaskErased'");
  expect(await verifyLog(api)).toMatchObject(found);
});

test("a log of release 0.1.0 gets one sealed cut-over, behind which no event can be slipped", async () => {
  const stores = await restored(join(RELEASES_FOLDER, "0.1.0/unfinished.backup"));
  const url = stores.DATABASE_URL;
  const api = await launch(refunds(), stores, { roles: ["api", "projector"] });
  const [{ id }] = (await api.query("{ tasks { nodes { id } } }")).tasks.nodes;
  expect(await verifyLog(api)).toMatchObject({ ok: true });
  await sealLog(api);
  expect([await verifyLog(api), await verifyTask(api, id)]).toMatchObject([{ ok: true }, { ok: true }]);

  const found = await forge(api, id, { mac: undefined });
  expect([await verifyLog(api), await verifyTask(api, id)]).toMatchObject([found, found]);
  await sealLog(api);
  await api.app.stop();
  const [cutOver] = await eventsInTable(url, CUT_OVER_STREAM);
  const [{ end }] = await sql(url, "select max(position) + 1 as end from perdure_log.appends");
  await replaceInTable(url, CUT_OVER_STREAM, [{ ...cutOver, position: end }]);
  const moved = await launch(refunds(), stores, { roles: ["api"] });
  expect([await verifyLog(moved), await verifyTask(moved, id)]).toMatchObject([found, found]);

  await replaceInTable(url, CUT_OVER_STREAM, []);
  await sealLog(moved);
  expect((await loggedEvents(moved.app.core.log)).filter(({ type }) => type === "MacsRequired")).toEqual([]);
  expect(await verifyLog(moved)).toMatchObject({ ok: false });
});
