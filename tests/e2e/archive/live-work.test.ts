import { existsSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ALL_TENANTS, whileHoldsStand } from "../../../src/runtime/log/owners.ts";
import { refusal } from "../../support/api-client.ts";
import { archiveLog, archiving, filesIn, isArchived, runJobs } from "../../support/archive.ts";
import { gate, times } from "../../support/async.ts";
import { eventsWhere, sealLog, verifyTask } from "../../support/audit.ts";
import { asks, scripted } from "../../support/scripted-model.ts";
import { onTrigger, runsOf } from "../../support/triggers.ts";

const LARGE = "pelican ".repeat(33_000);
const audit = { disposeAfter: "1y" };
const finished = async (api, input = {}) => (await api.until(await api.start(input), "COMPLETED")).id;
const archiveAfter = (api, time) => Promise.resolve(api.pass(time)).then(() => archiveLog(api));

test("the run that a trigger goes on from stays hot until there is a newer one, or no trigger", async () => {
  const api = await archiving({ model: scripted("Done."), audit });
  await api.query(
    'mutation { createTrigger(input: { name: "report", agent: "agent", goal: "Go.", every: "1h" }) { name } }',
  );
  for (const count of [1, 2]) {
    api.pass("1h");
    const statuses = () => runJobs(api).then(() => runsOf(api, "report"));
    await expect.poll(statuses).toMatchObject(times(count, () => ({ status: "COMPLETED" })));
  }
  const [, last] = await runsOf(api, "report");
  expect(await archiveAfter(api, "2y")).toMatchObject({ streams: 1, disposedSegments: 1 });
  expect([await runsOf(api, "report"), await isArchived(api, last.id)]).toEqual([[last], false]);
  await onTrigger(api, "delete", "report", "");
  expect(await archiveAfter(api, "31d")).toMatchObject({ streams: 1 });
});

test("a folder that is not mounted takes no segment, and a task's verification reads past the cache", async () => {
  const api = await archiving({ model: scripted("Done.") });
  const id = await finished(api);
  await archiveAfter(api, "31d");
  await sealLog(api);
  expect(await verifyTask(api, id)).toMatchObject({ ok: true });
  rmSync(api.to, { recursive: true });
  expect(await verifyTask(api, id)).toMatchObject({ ok: false });
  const next = await finished(api);
  await expect(archiveAfter(api, "31d")).rejects.toMatchObject({ code: "UNAVAILABLE" });
  expect([existsSync(api.to), await isArchived(api, next)]).toEqual([false, false]);
});

test("a task cannot be undone once its disposal has begun, and the blob of an earlier undo goes in the end", async () => {
  let undone = 0;
  const tools = { pay: { run: () => "Paid.", compensate: () => ++undone && LARGE } };
  const api = await archiving({ model: scripted(asks("pay"), "Done."), tools, audit });
  const { log, locks, sql } = api.app.core;
  const id = await finished(api);
  await archiveAfter(api, "31d");
  const release = gate();
  const holding = whileHoldsStand(log, locks, ALL_TENANTS, () => release.opened);
  const round = archiveAfter(api, "1y");
  await expect.poll(() => sql.query("select from perdure_ops.archive_segments where closed")).toHaveLength(1);
  await expect(api.compensate(id)).rejects.toMatchObject(refusal("UNAVAILABLE", "is being disposed of"));
  release.open();
  await holding;
  expect([await round, undone]).toMatchObject([{ disposedSegments: 1 }, 0]);

  const other = await finished(api);
  await archiveAfter(api, "31d");
  await api.compensate(other);
  await expect.poll(async () => (await api.eventTypes(other)).at(-1)).toMatch(/Released|Compensation(Ended|Completed)/);
  expect(await archiveAfter(api, "360d")).toMatchObject({ disposedSegments: 0 });
  await archiveAfter(api, "31d");
  await archiveAfter(api, "1d");
  expect([await eventsWhere(api, { type: ["BlobChunkStored"] }), filesIn(api.to)]).toEqual([[], []]);
});

test("only a task that needs archived content waits for the archive, and it leaves its place to others", async () => {
  const tools = {
    look: { effect: "read", run: () => LARGE },
    pay: { approval: (_input, { context }) => context?.asks === true, run: () => "Paid." },
  };
  const model = scripted(asks("look"), asks("pay"), "Done.");
  let api = await archiving({ model, tools, worker: { concurrency: 1 } });
  await finished(api, { subject: "ana" });
  const waiting = (await api.until(await api.start({ subject: "ana", context: { asks: true } }), "APPROVAL")).id;
  const call = await api.untilCall(waiting, "AWAITING_APPROVAL");
  await archiveAfter(api, "31d");
  renameSync(api.to, `${api.to}.away`);
  api = await api.restart();
  await api.approve(call.id);
  const warning = expect.objectContaining({ taskId: waiting, message: "A task waits for the archive" });
  await expect.poll(() => api.logged).toContainEqual(warning);

  await finished(api, { subject: "ana" });
  expect(
    await eventsWhere(api, { type: ["TaskCompleted"], since: new Date(api.clock.now() - 86_400_000) }),
  ).toHaveLength(1);
  renameSync(`${api.to}.away`, api.to);
  await api.until(waiting, "COMPLETED");
});

test("the folder that an ended task left on disk goes with its disposal", async () => {
  const run = (_input, { workspace }) => writeFileSync(join(workspace.path, "large"), "private ".repeat(20));
  const parts = { tools: { save: { run } }, agent: { workspace: {} }, limits: { workspaceFileBytes: 100 }, audit };
  const api = await archiving({ ...parts, model: scripted(asks("save"), "Done.") });
  const file = join(api.folder.path, "workspaces", await finished(api), "files", "large");
  await archiveAfter(api, "31d");
  expect(existsSync(file)).toBe(true);
  await archiveAfter(api, "1y");
  await expect.poll(() => existsSync(file)).toBe(false);
});
