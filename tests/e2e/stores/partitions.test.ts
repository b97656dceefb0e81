import pg from "pg";
import { expect, onTestFinished, vi } from "vitest";
import { taskStream } from "../../../src/domain/log/streams.ts";
import { isInPartition } from "../../../src/runtime/log/selection.ts";
import { launch } from "../../support/app.ts";
import { times } from "../../support/async.ts";
import { verifyLog } from "../../support/audit.ts";
import { metricsOf } from "../../support/cluster.ts";
import { onRealStore } from "../../support/real-store.ts";
import { scripted } from "../../support/scripted-model.ts";
import { sql } from "../../support/sql.ts";
import { openLog } from "../../support/storage.ts";

/** Holds what the statement locks, as a slow writer would. Gives the function that lets go. */
async function holding({ DATABASE_URL }, statement) {
  const client = new pg.Client(DATABASE_URL).on("error", () => {});
  await client.connect();
  onTestFinished(() => client.end());
  await client.query(`begin; ${statement}`);
  return () => client.query("commit");
}

onRealStore("while an audit table is blocked, queued tasks run and are listed", async () => {
  const parts = { model: scripted("Done.") };
  const api = await launch(parts, undefined, { roles: ["api", "projector"] });
  await launch(parts, api.stores, { roles: ["worker"] });
  const letGo = await holding(api.stores, "lock perdure_read.events");
  for (const count of [1, 2]) {
    await api.until(await api.start(), "COMPLETED");
    expect(await api.query("{ tasks(filter: { status: [COMPLETED] }) { totalCount } }")).toEqual({
      tasks: { totalCount: count },
    });
  }
  await letGo();
  expect(await api.query('{ events(filter: { type: ["TaskCompleted"] }) { totalCount } }')).toEqual({
    events: { totalCount: 2 },
  });
});

onRealStore("split over two processes, lists, cursors and an erasure go by the partition that is behind", async () => {
  const parts = { model: scripted("Done."), projector: { partitions: 2 } };
  const api = await launch(parts, undefined, { roles: ["api", "worker", "projector"] });
  const other = await launch(parts, api.stores, { roles: ["projector"] });
  const run = (text) => sql(api.stores.DATABASE_URL, text);
  await expect.poll(() => metricsOf(other)).toMatchObject({ 'perdure_projection_leader{group="audit"}': 1 });
  await expect.poll(() => run("select from perdure_read.positions where partitions <> 2")).toEqual([]);
  const isBehind = (id) => isInPartition(taskStream(id), { index: 1, count: 2 });
  /** Runs tasks until each partition has had one. */
  const runInBoth = async (ids = []) => {
    ids.push((await api.until(await api.start({ goal: "Zebrafish.", subject: "ana" }), "COMPLETED")).id);
    return new Set(ids.map(isBehind)).size === 2 ? ids : runInBoth(ids);
  };
  const listed = async (more = "") =>
    (await api.query(`{ tasks(first: 100 ${more}) { nodes { id } } }`)).tasks.nodes.map(({ id }) => id);
  const early = await runInBoth();
  expect((await listed()).sort()).toEqual(early.toSorted());

  const letTasksGo = await holding(
    api.stores,
    "select from perdure_read.positions where name = 'tasks' and partition = 1 for update",
  );
  const late = await runInBoth();
  await expect
    .poll(() => run("select id from perdure_read.tasks"))
    .toContainEqual({ id: late.find((id) => !isBehind(id)) });
  expect((await listed("allowStale: true")).sort()).toEqual(early.toSorted());
  const fresh = listed();
  await letTasksGo();
  expect((await fresh).sort()).toEqual([...early, ...late].sort());

  const found = async () =>
    (await api.query('{ events(filter: { text: "zebrafish" }, allowStale: true) { totalCount } }')).events.totalCount;
  await expect.poll(found).toBe(early.length + late.length);
  const letEventsGo = await holding(
    api.stores,
    "select from perdure_read.positions where name = 'events' and partition = 1 for update",
  );
  const latest = await runInBoth();
  const ahead = taskStream(latest.find((id) => !isBehind(id)));
  await expect
    .poll(() =>
      run(
        `select from perdure_read.events join perdure_read.event_texts using (place, stream) where stream = '${ahead}'`,
      ),
    )
    .not.toEqual([]);
  expect(await found()).toBe(early.length + late.length);
  await letEventsGo();

  const texts =
    "select from perdure_read.event_texts where owner_ref = (select min(subject_ref) from perdure_read.tasks)";
  expect(await run(texts)).not.toEqual([]);
  const letQueueGo = await holding(
    api.stores,
    "select from perdure_read.positions where name = 'queue' and partition = 1 for update",
  );
  const erasing = api.query('mutation { eraseSubject(subject: "ana") { completedAt } }');
  const types = async () => (await run("select type from perdure_read.events")).map(({ type }) => type);
  await expect.poll(types).toContain("TaskErased");
  await api.query("{ events { totalCount } }");
  expect(await types()).not.toContain("SubjectErased");
  await letQueueGo();
  expect([(await erasing).eraseSubject.completedAt, await run(texts)]).toEqual([expect.any(String), []]);
  await other.app.stop();
  expect(await verifyLog(api, { deep: true })).toMatchObject({ ok: true });
});

onRealStore("a worker reads no event of another's task, and hears of an erasure", async () => {
  const parts = { model: scripted("Done.") };
  const api = await launch(parts, undefined, { roles: ["api", "worker", "projector"] });
  const store = Object.getPrototypeOf((await openLog(api.stores)).store);
  const original = store.subscribe;
  const subscribe = vi.spyOn(store, "subscribe");
  onTestFinished(() => subscribe.mockRestore());
  const heard = [];
  subscribe.mockImplementation(async function* (...args) {
    for await (const events of original.apply(this, args)) {
      heard.push(...events.filter(({ header }) => header.length > 0).map(({ type }) => type));
      yield events;
    }
  });
  const { core } = (await launch(parts, api.stores, { roles: ["worker"] })).app;
  const dropCaches = vi.spyOn(core.log.shared, "dropCaches");
  for (const id of await Promise.all(times(3, () => api.start({ subject: "ana" })))) await api.until(id, "COMPLETED");
  await api.query('mutation { eraseSubject(subject: "ana") { completedAt } }');
  await expect.poll(() => heard.toSorted()).toEqual(["SubjectKeyDestroyed", ...times(3, () => "TaskErased")]);
  expect(dropCaches).toHaveBeenCalled();
});
