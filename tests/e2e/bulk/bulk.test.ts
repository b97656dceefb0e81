import { expect, test } from "vitest";
import { z } from "zod";
import { PerdureError } from "../../../src/domain/core/errors.ts";
import { DECLARE_RESTORED } from "../../../src/infra/stores/postgres/restores.ts";
import { refusal } from "../../support/api-client.ts";
import { launch } from "../../support/app.ts";
import { archiveLog, archiving, runJobs } from "../../support/archive.ts";
import { times } from "../../support/async.ts";
import { erase, exported, sealLog, verifyLog } from "../../support/audit.ts";
import { bulkAction, dryRun, finish, retry, startBulk, stopBulk } from "../../support/bulk.ts";
import { EDITS, editableStores } from "../../support/damage.ts";
import { asks, scripted } from "../../support/scripted-model.ts";
import { eraseTenant, first, tenantTokens } from "../../support/tenants.ts";

/** With no worker and no scheduler, only the test moves a task or an action on. */
const still = (parts = {}, stores = undefined) =>
  launch({ model: scripted("Done."), ...parts }, stores, { roles: ["api", "projector"] });

async function paused(api, input = {}) {
  const id = await api.start(input);
  await api.pause(id);
  return id;
}

const statusesOf = (api, ids) => Promise.all(ids.map(async (id) => (await api.task(id)).status));
const resumesOf = async (api, id) => (await api.eventTypes(id)).filter((type) => type === "TaskResumed").length;

/** The services of a process that dies when it has changed a batch of tasks, before it has recorded that. */
function crashing({ app: { core } }) {
  const bulkActions = Object.create(core.bulkActions);
  bulkActions.change = () => Promise.reject(new Error("Killed."));
  return { ...core, bulkActions };
}

test("an action changes the tasks that matched when it began and still do, for its caller, and reports the rest", async () => {
  const api = await still({ agents: { other: { instructions: "Go." } } });
  const [plain, cancelled, other] = [await paused(api), await paused(api), await paused(api, { agent: "other" })];
  const running = await api.start();
  const relay = api.as("relay", { "Perdure-On-Behalf-Of": "dana" });
  const action = await startBulk(relay, "RESUME", { agent: "agent" }, { key: "k" });
  expect(action).toMatchObject({ status: "RUNNING", total: 2, filter: { agent: "agent" }, startedBy: "dana" });
  await Promise.all([api.cancel(cancelled), api.pause(running)]);
  expect((await startBulk(relay, "RESUME", { agent: "agent" }, { key: "k" })).id).toBe(action.id);
  await expect(startBulk(relay, "CANCEL", { agent: "agent" }, { key: "k" })).rejects.toMatchObject(
    refusal("CONFLICT", "other input"),
  );

  const message = "It no longer matches the filter, and is CANCELLED.";
  expect(await finish(api, action)).toMatchObject({
    ...{ status: "DONE", changed: 1, skipped: 1, failed: 0 },
    unchanged: { totalCount: 1, nodes: [{ taskId: cancelled, outcome: "SKIPPED", message }] },
  });
  expect(await statusesOf(api, [plain, other, running])).toEqual(["QUEUED", "PAUSED", "PAUSED"]);
  const resumed = (await api.events(plain)).at(-1);
  expect(await first(api, `{ events(filter: { type: ["TaskResumed"], actor: "dana" }) { nodes { id } } }`)).toEqual({
    nodes: [{ id: resumed.id }],
  });
  await expect(stopBulk(api, action.id)).rejects.toMatchObject(refusal("CONFLICT", "is done"));

  for (const [kind, filter, more, code, text] of [
    ["CANCEL", undefined, {}, "BAD_USER_INPUT", "no condition"],
    ["CANCEL", { agent: null, tenant: "acme" }, {}, "BAD_USER_INPUT", "no condition"],
    ["RESUME", { agent: "agent" }, { reason: "Why" }, "BAD_USER_INPUT", "Only CANCEL"],
    ["RAISE_BUDGET", { agent: "agent" }, {}, "BAD_USER_INPUT", "Name a new limit"],
    ["RAISE_BUDGET", { agent: "agent" }, { budget: { steps: 0 } }, "BAD_USER_INPUT", "above zero"],
    ["PAUSE", { cause: "weather" }, {}, "BAD_USER_INPUT", "is one of: model"],
    ["PAUSE", { subject: "nobody" }, {}, "NOT_FOUND", "Nothing is held"],
  ])
    for (const call of [startBulk, dryRun])
      await expect(call(api, kind, filter, more), text).rejects.toMatchObject(refusal(code, text));
  expect(await startBulk(api, "CANCEL", { agent: "" })).toMatchObject({ status: "DONE", total: 0 });
});

test("a dry run says what the action then does, and a budget is never lowered", async () => {
  const agent = (budget) => ({ instructions: "Go.", budget });
  const api = await still({ agents: { low: agent({ steps: 5, tokens: 9000 }), high: agent({ steps: 90 }) } });
  const [low, high, ended] = [await api.start({ agent: "low" }), await api.start({ agent: "high" }), await api.start()];
  await api.cancel(ended);
  const args = ["RAISE_BUDGET", { status: ["QUEUED", "CANCELLED"] }, { budget: { steps: 20, tokens: 100 } }];
  const head = await api.app.core.log.head();
  const foreseen = await dryRun(api, ...args);
  expect(await api.app.core.log.head()).toBe(head);
  expect(foreseen).toEqual([
    { taskId: low, outcome: "CHANGED", message: null },
    { taskId: high, outcome: "SKIPPED", message: "It needs no change." },
    { taskId: ended, outcome: "FAILED", message: `Cannot change the budget: task ${ended} is CANCELLED.` },
  ]);
  expect((await finish(api, await startBulk(api, ...args))).unchanged.nodes).toEqual(foreseen.slice(1));
  expect(await Promise.all([low, high].map((id) => api.fields(id, "budget { steps tokens }")))).toEqual([
    { budget: { steps: 20, tokens: 9000 } },
    { budget: { steps: 90, tokens: null } },
  ]);
});

test("an upgrade moves the outdated tasks, skips workflows, and keeps a migration's error out of its report", async () => {
  const fields = { note: { schema: z.string() } };
  const parts = (stage, state) => ({
    agent: { stages: [{ name: stage, instructions: "Go." }] },
    agents: { noting: { instructions: "Go.", stages: [{ name: stage, instructions: "Go." }], state } },
    workflows: { flow: { run: () => "Done." } },
  });
  const api = await still(parts("old", { fields }));
  const ids = [];
  for (const agent of ["agent", "flow", "noting"]) ids.push(await api.start({ agent }));
  const broken = () => {
    throw new Error("No Ana Quist.");
  };
  await api.reload({ model: scripted("Done."), ...parts("new", { fields, version: 2, migrations: { 2: broken } }) });

  const head = await api.app.core.log.head();
  const foreseen = await dryRun(api, "UPGRADE", {}, { all: true, stage: "new" });
  expect([foreseen.map(({ outcome }) => outcome), await api.app.core.log.head()]).toEqual([
    ["CHANGED", "SKIPPED", "FAILED"],
    head,
  ]);
  expect(foreseen[2].message).toMatch(/migration of its state fields failed: upgrade this task by itself/);
  const action = await finish(api, await startBulk(api, "UPGRADE", {}, { all: true, stage: "new" }));
  expect(action.unchanged.nodes).toEqual(foreseen.slice(1));
  expect(await api.fields(ids[0], "outdated")).toEqual({ outdated: false });
});

test("a task that was changed before a crash and changed back is not changed again, even by two processes", async () => {
  const api = await still();
  const ids = await Promise.all(times(5, () => paused(api)));
  const action = await startBulk(api, "RESUME", {}, { all: true });
  await expect(finish(api, action, crashing(api))).rejects.toThrow("Killed.");
  await api.pause(ids[0]);
  expect(await finish(api, action)).toMatchObject({ status: "DONE", changed: 5 });
  expect(await statusesOf(api, ids)).toEqual(["PAUSED", ...times(4, () => "QUEUED")]);

  const other = await still({}, api.stores);
  const pausing = await startBulk(api, "PAUSE", {}, { all: true });
  for (const done of await Promise.all([finish(api, pausing), finish(other, pausing)]))
    expect(done).toMatchObject({ status: "DONE", total: 4, changed: 4, skipped: 0 });
  expect(await Promise.all(ids.map((id) => resumesOf(api, id)))).toEqual(times(5, () => 1));
});

test("a stopped action changes no more tasks, counts those that a crash hid, and pages its report", async () => {
  const api = await still();
  const ids = await Promise.all(times(103, () => api.start()));
  const action = await startBulk(api, "PAUSE", { agent: "agent" });
  await expect(finish(api, action, crashing(api))).rejects.toThrow("Killed.");
  expect(await stopBulk(api, action.id)).toEqual({ status: "STOPPING" });
  expect(await finish(api, action)).toMatchObject({ status: "STOPPED", total: 103, changed: 100, skipped: 0 });
  expect(await first(api, "{ tasks(filter: { status: [PAUSED] }) { totalCount } }")).toEqual({ totalCount: 100 });

  const idle = await startBulk(api, "RAISE_BUDGET", { agent: "agent" }, { budget: { steps: 1 } });
  await finish(api, idle);
  const listed = [];
  for (let after = null, more = true; more; ) {
    const list = "unchanged(first: 51, after: $after) { nodes { taskId } pageInfo { hasNextPage endCursor } }";
    const { unchanged } = await first(api, `query ($after: String) { bulkAction(id: "${idle.id}") { ${list} } }`, {
      after,
    });
    listed.push(...unchanged.nodes.map(({ taskId }) => taskId));
    ({ endCursor: after, hasNextPage: more } = unchanged.pageInfo);
  }
  expect(listed.sort()).toEqual(ids.sort());
});

test("a task that is damaged or stays unavailable stops no other, and an outage of the log fails none", async () => {
  const { stores, edit } = await editableStores();
  const writer = await still({}, stores);
  const [damaged, busy, sound] = [await paused(writer), await paused(writer), await paused(writer)];
  const action = await startBulk(writer, "RESUME", { agent: "agent" });
  await writer.app.stop();
  await edit(`perdure.task-${damaged}`, 1, EDITS.header);

  const api = await still({}, stores);
  const { core } = api.app;
  const unavailable = () => Promise.reject(new PerdureError("UNAVAILABLE", "It is away."));
  const dispatcher = { execute: (id, ...rest) => (id === busy ? unavailable() : core.dispatcher.execute(id, ...rest)) };
  const log = Object.assign(Object.create(core.log), { head: unavailable });
  await expect(finish(api, action, { ...core, dispatcher, log })).rejects.toThrow("It is away.");
  expect(await bulkAction(api, action.id)).toMatchObject({ status: "RUNNING", failed: 0 });

  expect(await finish(api, action, { ...core, dispatcher })).toMatchObject({
    ...{ status: "DONE", changed: 1, failed: 2 },
    unchanged: {
      nodes: [
        { taskId: damaged, message: expect.stringContaining(damaged) },
        { taskId: busy, message: "It is away." },
      ],
    },
  });
  expect(await resumesOf(api, sound)).toBe(1);
});

test("a tenant's action reaches and is seen by only that tenant, and an erasure takes its text and ends it", async () => {
  const api = await still({ auth: tenantTokens("acme", "globex") });
  const [acme, globex] = [api.as("acme-admin"), api.as("globex-admin")];
  const ids = [await paused(acme, { subject: "anaq" }), await paused(globex), await paused(api)];
  const own = await startBulk(acme, "RESUME", {}, { all: true, key: "k" });
  const theirs = await startBulk(api, "RESUME", { tenant: "globex" }, { all: true, key: "k" });
  await stopBulk(globex, theirs.id);
  await runJobs(api);
  expect(await statusesOf(api, ids)).toEqual(["QUEUED", "PAUSED", "PAUSED"]);
  const ofAll = await startBulk(api, "PAUSE", {}, { all: true });
  const seenBy = async (client) => (await first(client, "{ bulkActions { nodes { id tenant } } }")).nodes;
  expect(await seenBy(acme)).toEqual([{ id: own.id, tenant: "acme" }]);
  expect((await seenBy(api)).map(({ tenant }) => tenant)).toEqual(["acme", "globex", null]);
  for (const { id } of [theirs, ofAll]) {
    expect(await bulkAction(acme, id)).toBeNull();
    await expect(stopBulk(acme, id)).rejects.toMatchObject(refusal("NOT_FOUND"));
  }

  const about = await startBulk(acme, "CANCEL", { subject: "anaq" }, { reason: "She has left, wordq." });
  const doomed = await startBulk(globex, "CANCEL", { agent: "agent" }, { reason: "Gone, wordq." });
  await Promise.all([erase(acme, "anaq"), eraseTenant(api, "globex")]);
  await runJobs(api);
  for (const { id } of [about, doomed])
    expect(await bulkAction(api, id)).toMatchObject({ status: "STOPPED", filter: null, reason: null });
  expect((await exported(api, { what: "events" })).text).not.toMatch(/anaq|wordq/);
});

test("after a restore, the retry of an earlier task makes no irreversible call unasked, since one may have been lost", async () => {
  let turn = "";
  const parts = { model: scripted(() => turn), tools: { pay: { input: { type: "object" }, run: () => "Paid." } } };
  const before = await launch(parts, undefined, { roles: ["api", "worker", "projector"] });
  const id = await before.start();
  await before.until(id, "FAILED");
  await before.app.core.sql.query(DECLARE_RESTORED);
  await before.app.stop();

  turn = asks("pay");
  const api = await launch(parts, before.stores, { roles: ["api", "worker", "projector"] });
  expect((await api.until(await retry(api, id), "APPROVAL")).stateBar).toContain("may have been made already");
});

test("archived failed tasks are retried once by a filter, and an action is archived and disposed of when it has ended", async () => {
  let answer = "";
  const api = await archiving({ model: scripted(() => answer), audit: { disposeAfter: "90d" } });
  const ids = [await api.start(), await api.start()];
  await Promise.all(ids.map((id) => api.until(id, "FAILED")));
  const waiting = await startBulk(api, "RETRY", { cause: "noAnswer" }, { key: "k" });
  api.pass("31d");
  expect((await archiveLog(api)).streams).toBe(2);

  answer = "Done.";
  expect(await finish(api, waiting)).toMatchObject({ total: 2, changed: 2 });
  const done = "{ tasks(filter: { status: [COMPLETED] }) { totalCount } }";
  await expect.poll(() => first(api, done)).toEqual({ totalCount: 2 });
  expect(await dryRun(api, "RETRY", { cause: "noAnswer" })).toEqual([]);
  expect(await first(api, "{ tasks(filter: { retried: true }) { totalCount } }")).toEqual({ totalCount: 2 });

  const before = await bulkAction(api, waiting.id);
  api.pass("31d");
  await archiveLog(api);
  expect(await api.app.core.log.retirementOf(`perdure.bulk-${waiting.id}`)).toMatchObject({ isDisposed: false });
  expect(await bulkAction(api, waiting.id)).toEqual(before);
  api.pass("91d");
  await archiveLog(api);
  await expect.poll(() => bulkAction(api, waiting.id)).toBeNull();
  expect(await first(api, "{ bulkActions { totalCount } }")).toEqual({ totalCount: 0 });
  expect((await startBulk(api, "RETRY", { cause: "noAnswer" }, { key: "k" })).id).not.toBe(waiting.id);
  await sealLog(api);
  expect((await verifyLog(api, { deep: true })).problems).toEqual([]);
});
