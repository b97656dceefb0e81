import { expect, test } from "vitest";
import { launch } from "../../support/app.ts";
import { verifyLog } from "../../support/audit.ts";
import { command } from "../../support/command.ts";
import { fork, revisionOf, settled } from "../../support/forks.ts";
import { memoriesOf, remember } from "../../support/memory.ts";
import { perdureExits } from "../../support/process.ts";
import { finishedShopOn } from "../../support/scenes/forks.ts";
import { asks, scripted } from "../../support/scripted-model.ts";

const finishedShop = finishedShopOn(launch);

test("forks, and forks of those, are the same after a restart, and the read models agree with their log", async () => {
  const { api, parent, parts } = await finishedShop({ subject: "customer-1" });
  const ends = async (id, more) => settled(api, await fork(api, id, more));
  const midway = await revisionOf(api, parent.id, "ToolCallSucceeded");
  const forks = await Promise.all([
    ends(parent.id, { atRevision: 0, tools: "SIMULATED" }),
    ends(parent.id, { atRevision: midway }),
    ends(parent.id, { atRevision: parent.revision }),
  ]);
  // One branches within what its parent inherits, and one within what its parent added.
  forks.push(...(await Promise.all([midway - 1, midway + 3].map((atRevision) => ends(forks[1].id, { atRevision })))));
  await api.app.stop();

  const restarted = await launch(parts, api.stores);
  expect(await Promise.all(forks.map(({ id }) => restarted.task(id)))).toEqual(forks);
  expect(await verifyLog(restarted, { deep: true })).toMatchObject({ ok: true });
});

test("a rollback undoes what it can, says what it cannot, and goes on in a live fork", async () => {
  const { api, parent, tools, model } = await finishedShop();
  const revision = await revisionOf(api, parent.id, "ToolCallSucceeded");
  const running = perdureExits(["rollback", parent.id, String(revision), "--url", api.url, "--token", "admin"], {});
  await api.approve((await api.untilCall(parent.id, "AWAITING_APPROVAL")).id);
  const { code, stdout } = await running;
  const [, id] = /goes on as (\S+)/.exec(stdout);

  expect([code, tools.refund.compensate.mock.calls.length]).toEqual([0, 1]);
  expect(await api.untilCall(id, "AWAITING_APPROVAL")).toMatchObject({ tool: "refund" });
  expect(JSON.stringify(model.requests.at(-1))).toMatch(/could not be undone.*mail/);
});

test("a rehearsal reads memory as it was then and writes none, and its workspace is its parent's at that moment", async () => {
  const model = scripted(
    asks(["write_file", { path: "a.txt", text: "first" }]),
    asks(["write_file", { path: "a.txt", text: "second" }]),
    "Done.",
  );
  const api = await launch({ model, agent: { memory: true, workspace: {}, tools: ["write_file"] } });
  await remember(api, { kind: "PREFERENCE", key: "drink", text: "Likes tea." });
  const parent = await api.until(await api.start({ subject: "customer-1" }), "COMPLETED");
  await remember(api, { kind: "PREFERENCE", key: "drink", text: "Likes rum." });
  await expect.poll(() => memoriesOf(api).then((all) => all.map(({ kind }) => kind))).toContain("EPISODE");
  const held = await memoriesOf(api);

  await settled(api, await fork(api, parent.id));
  expect(JSON.stringify(model.requests.at(-1))).toContain("Likes tea.");
  const atRevision = await revisionOf(api, parent.id, "ToolCallSucceeded");
  const { id } = await settled(api, await fork(api, parent.id, { atRevision }));
  const file = async (at) =>
    (await command(["files", id, "a.txt", ...at, "--url", api.url, "--token", "admin"])).stdout;
  expect([await file(["--at", String(atRevision + 1)]), await file([])]).toEqual(["first", "second"]);
  expect(await memoriesOf(api)).toEqual(held);
});

test("replay reports what a changed config would send differently, and calls no model", async () => {
  const { api, parent, parts, model } = await finishedShop();
  const replay = () => command(["replay", "--url", api.url, "--token", "admin"]);
  expect(await replay()).toMatchObject({ code: 0, stdout: expect.stringContaining("0 of 3 requests") });
  await api.reload({ ...parts, agent: { instructions: "Be brief." } });
  expect(await replay()).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(new RegExp(`${parent.id}.*Be brief.*3 of 3 requests`, "s")),
  });
  expect(model.requests).toHaveLength(3);
});

test("statistics count real tasks by version, and say where failures cluster", async () => {
  const { api, parent } = await finishedShop();
  await settled(api, await fork(api, parent.id, { instructions: "Be stingy." }));
  const statistics = async (filter) =>
    (await api.query(`{ statistics${filter} { tasks successRate seconds { p50 } failures { cause count } } }`))
      .statistics;
  expect(await statistics("")).toEqual([
    { tasks: 1, successRate: 1, seconds: { p50: expect.any(Number) }, failures: [] },
  ]);
  expect(await statistics("(filter: { kind: [REHEARSAL] })")).toMatchObject([
    { successRate: 0, failures: [{ cause: "divergence", count: 1 }] },
  ]);
});
