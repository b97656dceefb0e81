import { expect, onTestFinished, test } from "vitest";
import { housekeeping } from "../../../src/infra/stores/postgres/housekeeping.ts";
import { announce } from "../../../src/infra/stores/postgres/presence.ts";
import { postgresWorkQueue } from "../../../src/infra/stores/postgres/work-queue.ts";
import { times } from "../../support/async.ts";
import { metered } from "../../support/plans.ts";
import { postgresStores } from "../../support/scratch.ts";
import { openLog } from "../../support/storage.ts";

const [QUEUE, RESERVATIONS, TURNS] = ["perdure_read.queue", "perdure_ops.reservations", "perdure_ops.turns"];
const ANALYZE = `analyze ${QUEUE}, ${RESERVATIONS}, ${TURNS}`;
const NOW = 1000;
/** There are this many tasks of each kind. A quadratic plan would handle `COUNT` times as many rows. */
const COUNT = 500;
const TENANTS = COUNT / 2;

/** Tasks `<kind> 1` and so on. `tenant` and `owner` are SQL. */
const tasks = (kind, { tenant = "null", owner = "null", dueAt = 0, count = COUNT } = {}) => `
  insert into ${QUEUE} (task_id, revision, agent_version, lane, due_at_ms, since_ms, owner, tenant)
  select '${kind} ' || n, 1, 'v1', 2, ${dueAt}, ${kind === "free" ? COUNT : 0} + n, ${owner}, ${tenant}
  from generate_series(1, ${count}) n;`;
const reserve = (kind) =>
  `insert into ${RESERVATIONS} select task_id, 1, 'other', now() + interval '1 hour' from ${QUEUE} where task_id like '${kind} %';`;

/** What the tables held when they were last analysed. */
const STATISTICS = {
  "no statistics": [],
  "those of one tenant": [tasks("old", { tenant: "'t1'", owner: "'me'", count: 200 }), ANALYZE, `delete from ${QUEUE}`],
  "those of tables that had just been emptied": [
    `${tasks("old")} ${reserve("old")} delete from ${QUEUE}; delete from ${RESERVATIONS}`,
    ANALYZE,
  ],
  "those of tasks that all slept": [tasks("old", { dueAt: 2 * NOW, count: 50 }), ANALYZE, `delete from ${QUEUE}`],
};

async function openQueue() {
  const { database, store } = await openLog(await postgresStores());
  for (const id of ["me", "other"]) {
    const presence = await announce(database, { id, roles: ["worker"] }, 60_000);
    onTestFinished(() => presence.close());
  }
  const request = { worker: "me", limit: 10, urgentLimit: 0, byAge: false, now: NOW, exceptVersions: [] };
  const take = (sql, more) =>
    postgresWorkQueue(sql, "perdure_read", store.logId).take({ ...request, concurrencyOf: async () => 5000, ...more });
  const workOfTake = async (more) => {
    const meter = metered(database);
    await take(meter, more);
    return meter.work;
  };
  /** Truncating also forgets the tables' sizes. */
  const withStatistics = async (statements) => {
    for (const text of [`truncate ${QUEUE}, ${RESERVATIONS}, ${TURNS}`, ...statements]) await database.query(text);
  };
  return { database, take: (more) => take(database, more), workOfTake, withStatistics };
}

test("taking tasks and dropping reservations are linear in the queue, whatever the statistics say", async () => {
  const { database, take, workOfTake, withStatistics } = await openQueue();
  const exceptTasks = times(COUNT, (n) => `own ${n + 1}`);
  for (const [statistics, statements] of Object.entries(STATISTICS)) {
    for (const tenant of ["null", `'t' || n % ${TENANTS}`]) {
      await withStatistics(statements);
      await database.query(`
        ${tasks("own", { tenant, owner: "'me'" })} ${tasks("held", { tenant, owner: "'other'" })}
        ${tasks("reserved", { tenant })} ${reserve("reserved")} ${tasks("free", { tenant })}
        insert into ${TURNS} select 't' || n, n from generate_series(0, ${TENANTS - 1}) n`);
      const where = `with ${statistics} and the tenant ${tenant}`;
      for (const byAge of [false, true])
        expect(await workOfTake({ exceptTasks, byAge }), where).toBeLessThan(80 * COUNT);
      const taken = await take({ exceptTasks });
      expect(taken.map(({ taskId }) => taskId.split(" ")[0])).toEqual(times(10, () => "free"));

      await database.query(`update ${RESERVATIONS} set expires_at = now()`);
      const meter = metered(database);
      await housekeeping(meter)
        .find(({ name }) => name.includes("reservations"))
        .run();
      expect(meter.work, where).toBeLessThan(20 * COUNT);
      expect(await database.query(`table ${RESERVATIONS}`)).toEqual([]);
    }
  }
});

test("a poll that finds nothing reads no task that sleeps or that another worker holds", async () => {
  const { database, take, workOfTake, withStatistics } = await openQueue();
  const tenant = `'t' || n % ${TENANTS}`;
  const exceptTasks = ["own 1"];
  for (const [statistics, statements] of Object.entries(STATISTICS)) {
    await withStatistics(statements);
    await database.query(`
      ${tasks("own", { owner: "'me'", count: 1 })} ${tasks("held", { tenant, owner: "'other'" })}
      ${tasks("asleep", { tenant, dueAt: 2 * NOW })}`);
    // The first poll also clears the index of rows that have been deleted.
    expect(await take({ exceptTasks })).toEqual([]);
    expect(await workOfTake({ exceptTasks }), `with ${statistics}`).toBeLessThan(COUNT / 4);
  }
  await database.query(`update ${QUEUE} set owner = 'zombie' where task_id = 'held 7'`);
  expect(await take({ exceptTasks })).toMatchObject([{ taskId: "held 7", owner: "zombie" }]);
  expect(await take({ exceptTasks: [] })).toMatchObject([{ taskId: "own 1" }]);
});
