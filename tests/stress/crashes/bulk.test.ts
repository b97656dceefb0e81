import { writeFileSync } from "node:fs";
import { join } from "node:path";
import pg from "pg";
import { expect, onTestFinished, test } from "vitest";
import { chunksOf } from "../../../src/domain/core/lists.ts";
import { BATCH_TASKS } from "../../../src/runtime/bulk/job.ts";
import { times } from "../../support/async.ts";
import { bulkAction, startBulk, untilEnded } from "../../support/bulk.ts";
import { serve, writeConfig } from "../../support/process.ts";
import { postgresStores, scratchFolder } from "../../support/scratch.ts";
import { first } from "../../support/tenants.ts";

const TASKS = Number(process.env.TEST_BULK_TASKS ?? 200);
const timeout = 30_000 + TASKS * 60;

/** The model refuses every task until it is mended, and those that say "again" after that too. */
const CONFIG = `import { existsSync } from "node:fs";
const complete = ({ messages }) => {
  if (!existsSync("mended") || messages[1].content.includes("again")) throw Object.assign(new Error("No."), { status: 402 });
  return { choices: [{ message: { role: "assistant", content: "Done." }, finish_reason: "stop" }] };
};
export default {
  models: { default: { complete } },
  agents: { agent: { instructions: "Go." } },
  auth: { tokens: [{ token: "admin", actor: "admin", roles: ["admin"] }] },
};`;

const countOf = async (api, status) =>
  (await first(api, `{ tasks(filter: { status: [${status}] }) { totalCount } }`)).totalCount;

/** Makes an append to that stream wait, so that a kill comes at a known point. */
async function holdAppendsTo(database, stream) {
  await database.query(`select pg_advisory_lock(7);
    create function hold() returns trigger language plpgsql as 'begin perform pg_advisory_xact_lock(7); return new; end';
    create trigger hold before insert on perdure_log.appends for each row when (new.stream = '${stream}') execute function hold()`);
  const waiting = `select from pg_locks where locktype = 'advisory' and objid = 7 and not granted
    and database = (select oid from pg_database where datname = current_database())`;
  return {
    isReached: async () => (await database.query(waiting)).rowCount > 0,
    release: () => database.query("select pg_advisory_unlock(7)"),
  };
}

test(`resuming ${TASKS} paused tasks, with a kill half way, resumes each once`, { timeout: 4 * timeout }, async () => {
  const [folder, stores] = [writeConfig(scratchFolder(), CONFIG), await postgresStores()];
  const database = new pg.Client(stores.DATABASE_URL);
  await database.connect();
  onTestFinished(() => database.end());
  const rowsOf = async (text) => (await database.query(text)).rows;
  const killed = await serve(folder, stores);
  for (const goals of chunksOf(
    times(TASKS, (index) => (index % 2 ? "Fail again." : "Work.")),
    20,
  ))
    await Promise.all(goals.map((goal) => killed.api.start({ goal })));
  await expect.poll(() => countOf(killed.api, "PAUSED"), { timeout, interval: 250 }).toBe(TASKS);

  // In the middle of a batch, so that some tasks have been changed and not counted.
  const counted = Math.floor(TASKS / 2 / BATCH_TASKS) * BATCH_TASKS;
  const [{ id }] = await rowsOf(`select id from perdure_read.tasks order by place offset ${counted + 70} limit 1`);
  const hold = await holdAppendsTo(database, `perdure.task-${id}`);
  writeFileSync(join(folder, "mended"), "");
  const startedAt = performance.now();
  const action = await startBulk(killed.api, "RESUME", { cause: "model" });
  const selectedAt = performance.now();
  await expect.poll(hold.isReached, { timeout }).toBe(true);
  killed.child.kill("SIGKILL");
  expect(await killed.exited).toBe("SIGKILL");
  const killedAt = performance.now();
  await hold.release();

  // With no scheduler, the tasks that were resumed run, and half of them pause again before the action goes on.
  const { api } = await serve(folder, stores, ["--roles", "api,worker,projector"]);
  const resumes = async () =>
    (await first(api, '{ events(filter: { type: ["TaskResumed"] }) { totalCount } }')).totalCount;
  await expect.poll(() => countOf(api, "QUEUED, RUNNING"), { timeout, interval: 250 }).toBe(0);
  const beforeRestart = await resumes();
  expect(await bulkAction(api, action.id)).toMatchObject({ status: "RUNNING", total: TASKS, changed: counted });
  expect(beforeRestart).toBeGreaterThanOrEqual(counted + 60);

  await serve(folder, stores, ["--roles", "api,scheduler"]);
  const restartedAt = performance.now();
  expect(await untilEnded(api, action, timeout)).toMatchObject({
    status: "DONE",
    changed: TASKS,
    skipped: 0,
    failed: 0,
  });
  const endedAt = performance.now();
  await expect.poll(() => countOf(api, "QUEUED, RUNNING"), { timeout, interval: 250 }).toBe(0);
  expect([await resumes(), await countOf(api, "COMPLETED"), await countOf(api, "PAUSED")]).toEqual([
    TASKS,
    TASKS / 2,
    TASKS / 2,
  ]);
  const distinct = "select count(distinct stream)::int from perdure_read.events where type = 'TaskResumed'";
  expect(await rowsOf(distinct)).toEqual([{ count: TASKS }]);

  const seconds = (ms) => (ms / 1000).toFixed(1);
  if (process.env.TEST_BULK_TASKS)
    console.log(
      `Selected ${TASKS} tasks in ${seconds(selectedAt - startedAt)} s. Killed after ${seconds(killedAt - selectedAt)} s, with ${beforeRestart} resumed and ${counted} counted. The rest took ${seconds(endedAt - restartedAt)} s.`,
    );
});
