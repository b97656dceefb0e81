import pg from "pg";
import { expect, onTestFinished, test, vi } from "vitest";
import { PerdureError } from "../../../src/domain/core/errors.ts";
import { GroupProjector } from "../../../src/projections/engine/group-projector.ts";
import { rebuild } from "../../../src/projections/engine/rebuild.ts";
import { Tables } from "../../../src/projections/engine/tables.ts";
import { tasksProjection } from "../../../src/projections/tasks/projection.ts";
import { UNSPLIT } from "../../../src/runtime/log/selection.ts";
import { refusal } from "../../support/api-client.ts";
import { launch } from "../../support/app.ts";
import { times } from "../../support/async.ts";
import { onRealStore } from "../../support/real-store.ts";
import { asks, scripted } from "../../support/scripted-model.ts";
import { sql } from "../../support/sql.ts";
import { readModelRows, settledRows } from "../../support/storage.ts";

const LISTS =
  "{ tasks { nodes { id goal status stateBar reply } } toolCalls { nodes { id status arguments result } } }";

async function shop(count = 3) {
  const pay = vi.fn(() => "paid");
  const parts = {
    model: scripted(asks(["pay", { order: 1 }], ["pay", { order: 2 }]), "Done."),
    tools: { pay: { run: pay } },
  };
  const api = await launch(parts);
  const ids = [];
  for (let n = 0; n < count; n++) ids.push(await api.start({ goal: `goal ${n}`, subject: `customer-${n % 2}` }));
  for (const id of ids) await api.until(id, "COMPLETED");
  return { api, ids, pay, parts, run: (text) => sql(api.stores.DATABASE_URL, text) };
}

test("a list sees every write that was acknowledged before it began", async () => {
  const api = await launch({ model: scripted("Done.") });
  for (let count = 1; count <= 20; count++) {
    await api.start();
    expect((await api.query("{ tasks { totalCount } }")).tasks.totalCount).toBe(count);
  }
});

onRealStore("lists filter, and page oldest first without gap or overlap", async () => {
  const { api, ids } = await shop(5);
  async function walk(query, pick) {
    const found = [];
    for (let after = null, more = true; more; ) {
      const { edges, pageInfo } = pick(await api.query(query, { after }));
      found.push(...edges.map(({ node }) => node.id));
      ({ hasNextPage: more, endCursor: after } = pageInfo);
    }
    return found;
  }
  const page = (list, first) =>
    `${list}(first: ${first}, after: $after) { edges { node { id } } pageInfo { hasNextPage endCursor } }`;
  expect(await walk(`query ($after: String) { ${page("tasks", 2)} }`, (data) => data.tasks)).toEqual(ids);
  expect(new Set(await walk(`query ($after: String) { ${page("toolCalls", 3)} }`, (data) => data.toolCalls)).size).toBe(
    10,
  );
  const ofTask = (list) =>
    walk(`query ($after: String) { task(id: "${ids[0]}") { ${page(list, 1)} } }`, (data) => data.task[list]);
  expect(await ofTask("toolCalls")).toEqual([`${ids[0]}.1.0`, `${ids[0]}.1.1`]);
  expect(await ofTask("events")).toEqual((await api.events(ids[0])).map(({ id }) => id));

  const { createdAt } = await api.task(ids[3]);
  const count = async (filter) => (await api.query(`{ tasks(filter: { ${filter} }) { totalCount } }`)).tasks.totalCount;
  const filters = [
    'subject: "customer-1"',
    'subject: "nobody"',
    `agent: "'; --\\u0000"`,
    "status: [COMPLETED]",
    `since: "${createdAt}"`,
    `until: "${createdAt}"`,
  ];
  expect(await Promise.all(filters.map(count))).toEqual([2, 0, 0, 5, 2, 3]);
});

test("a cursor of another log is refused", async () => {
  const [{ api }, other] = [await shop(1), await shop(1)];
  const { endCursor } = (await other.api.query("{ tasks { pageInfo { endCursor } } }")).tasks.pageInfo;
  await expect(api.query(`{ tasks(after: "${endCursor}") { totalCount } }`)).rejects.toMatchObject(
    refusal("BAD_USER_INPUT", "another log"),
  );
});

test("a rebuild mends the read models, gives the same answers and repeats no effect", async () => {
  const { api, pay, run } = await shop();
  const before = [await api.query(LISTS), await settledRows(api)];
  await run("delete from perdure_read.tool_calls; update perdure_read.tasks set status = 'QUEUED'");
  await Promise.all(times(2, () => api.query("mutation { rebuild { events } }")));
  expect([await api.query(LISTS), await readModelRows(api.stores)]).toEqual(before);
  expect(pay).toHaveBeenCalledTimes(6);
});

onRealStore("a rebuild whose swap loses a deadlock to a reader swaps again", async () => {
  const { api, run } = await shop(1);
  const before = await api.query(LISTS);
  const reader = new pg.Client(api.stores.DATABASE_URL);
  await reader.connect();
  onTestFinished(() => reader.end());
  await reader.query("set deadlock_timeout = '5s'; begin; table perdure_read.events");

  const rebuilt = api.query("mutation { rebuild { events } }");
  const waiting =
    "select from pg_locks where relation = 'perdure_read.events'::regclass and mode = 'AccessExclusiveLock'";
  await expect.poll(() => run(waiting)).toHaveLength(1);
  // On a slow machine the reader may be the one that loses.
  await reader.query("table perdure_read.tasks").catch(() => {});
  await reader.query("end");
  expect((await rebuilt).rebuild.events).toBeGreaterThan(0);
  expect(await api.query(LISTS)).toEqual(before);
});

onRealStore("a swap leaves alone the tables that a later rebuild has begun anew", async () => {
  const { api, run } = await shop(1);
  await api.query(LISTS);
  const { sql, log } = api.app.core;
  const shadow = Tables.shadow(sql, log.id);
  await shadow.create([tasksProjection]);
  await shadow.promote([{ projection: tasksProjection, position: await log.head() }]);
  expect([await run("table perdure_read.tasks"), await run("table perdure_read_next.tasks")]).toMatchObject([[{}], []]);
});

onRealStore("a rebuild that is stopped does not try its swap again", async () => {
  const { api } = await shop(1);
  const stopping = new AbortController();
  const promote = vi.spyOn(Tables.prototype, "promote").mockImplementation(async () => {
    stopping.abort(new Error("Stopped."));
    throw new PerdureError("UNAVAILABLE", "A reader is in the way.");
  });
  onTestFinished(() => promote.mockRestore());
  await expect(rebuild(api.app.core, [tasksProjection], stopping.signal)).rejects.toThrow("Stopped.");
  expect(promote).toHaveBeenCalledTimes(1);
});

onRealStore.each(["schema perdure_read cascade", "table perdure_read.tasks"])(
  "after drop %s, a start builds it again",
  async (what) => {
    const { api, parts, run } = await shop();
    const before = await api.query(LISTS);
    await api.app.stop();
    await run(`drop ${what}`);
    const restarted = await launch(parts, api.stores);
    await expect.poll(() => restarted.query(LISTS)).toEqual(before);
  },
);

onRealStore("a changed projection is rebuilt beside the old one and swapped in", async () => {
  const { api, parts, run } = await shop();
  await api.query(LISTS);
  await api.app.stop();
  const { app } = await launch(parts, api.stores, { roles: ["api"] });
  const changed = {
    ...tasksProjection,
    version: tasksProjection.version + 1,
    columns: { ...tasksProjection.columns, added: "text" },
  };
  const projector = new GroupProjector({ ...app.core, stepDown() {} }, "tasks", UNSPLIT, [changed]);
  onTestFinished(() => projector.stop());
  await expect.poll(() => run("select added from perdure_read.tasks")).toHaveLength(3);
});

onRealStore("a projection that fails stops itself, visibly, and no other", async () => {
  const { api, run } = await shop(1);
  await api.query(LISTS);
  await run("alter table perdure_read.tool_calls add constraint broken check (false) not valid");
  await api.until(await api.start(), "COMPLETED");
  await expect(api.query("{ toolCalls { totalCount } }")).rejects.toMatchObject(refusal("UNAVAILABLE", "broken"));
  expect(await api.query("{ tasks { totalCount } toolCalls(allowStale: true) { totalCount } }")).toEqual({
    tasks: { totalCount: 2 },
    toolCalls: { totalCount: 2 },
  });
  expect(api.logged).toMatchObject([{ level: "error", projection: "tool_calls" }]);
  expect((await fetch(`${api.url}/readyz`)).status).toBe(503);
  await api.query("mutation { rebuild { events } }");
  expect((await api.query("{ toolCalls { totalCount } }")).toolCalls.totalCount).toBe(4);
  expect((await fetch(`${api.url}/readyz`)).status).toBe(200);
});
