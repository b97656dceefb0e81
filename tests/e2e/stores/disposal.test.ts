import { renameSync } from "node:fs";
import { expect, test } from "vitest";
import { taskStream } from "../../../src/domain/log/streams.ts";
import { refusal } from "../../support/api-client.ts";
import { archiveLog, archiving, filesIn, hotEvents, runJobs } from "../../support/archive.ts";
import { erase, eventsWhere, sealLog, verifyLog, verifyTask } from "../../support/audit.ts";
import { damagedStreams, rebuild } from "../../support/damage.ts";
import { png, storedFileBytes } from "../../support/files.ts";
import { fork, settled } from "../../support/forks.ts";
import { onRealStore } from "../../support/real-store.ts";
import { asks, scripted } from "../../support/scripted-model.ts";
import { deliver, onTrigger, runsOf, SECRET } from "../../support/triggers.ts";

const LARGE = "pelican ".repeat(33_000);

const shop = (more = {}) => ({
  model: scripted(asks("look"), asks("pay"), "Paid."),
  tools: {
    look: { effect: "read", run: (_input, { context }) => (context?.large ? LARGE : "In stock.") },
    pay: { approval: (_input, { context }) => context?.asks === true, run: () => "paid" },
  },
  audit: { keep: "6 months", disposeAfter: "1y" },
  ...more,
});

const finished = async (api, input = {}) => (await api.until(await api.start(input), "COMPLETED")).id;
const listed = async (api) =>
  (await api.query("{ tasks(filter: { kind: [REAL, REHEARSAL] }) { nodes { id } } }")).tasks.nodes.map(({ id }) => id);

/** Lets that much time pass, and gives how many segments are then disposed of. */
async function disposedAfter(api, time) {
  api.pass(time);
  const { disposedSegments, skipped } = await archiveLog(api);
  expect(skipped).toBe(0);
  return disposedSegments;
}

async function expectSound(api) {
  await sealLog(api);
  expect(await verifyLog(api, { deep: true })).toMatchObject({ problems: [] });
  expect(await damagedStreams(api)).toEqual([]);
}

test("a segment goes when its time is up and no hold covers it, which verification tells from a loss", async () => {
  const api = await archiving(shop());
  const input = { subject: "ana", idempotencyKey: "order-1" };
  const id = await finished(api, input);
  await api.query('mutation { placeLegalHold(subject: "ana", reason: "A dispute.") }');
  expect(await disposedAfter(api, "360d")).toBe(0);
  expect(await disposedAfter(api, "10d")).toBe(0);
  expect(await api.task(id)).toMatchObject({ status: "COMPLETED" });

  await api.query('mutation { releaseLegalHold(subject: "ana") }');
  expect(await disposedAfter(api, "0s")).toBe(1);
  expect([filesIn(api.to), await hotEvents(api, taskStream(id)), await listed(api)]).toEqual([[], 0, []]);
  await expect.poll(async () => (await api.query(`{ task(id: "${id}") { id } }`)).task).toBeNull();
  await expect(verifyTask(api, id)).rejects.toMatchObject(refusal("NOT_FOUND"));
  expect(await eventsWhere(api, { type: ["TaskStarted", "SegmentDisposed"] })).toMatchObject([
    { type: "SegmentDisposed", actor: "admin", data: { after: "1y" }, content: { streams: [taskStream(id)] } },
  ]);
  expect((await api.query("{ archive { segments disposedSegments } }")).archive).toEqual({
    segments: 0,
    disposedSegments: 1,
  });
  await expectSound(api);

  // Other systems may still know the old task's calls by their ids.
  const again = await finished(api, input);
  expect([again === id, await api.start(input)]).toEqual([false, again]);
  await rebuild(api);
  expect(await listed(api)).toEqual([again]);
});

test("a fork's parent, a blob and a file stay for as long as something younger needs them", async () => {
  const api = await archiving(shop());
  const file = await api.upload(png(), { name: "receipt.png", subject: "ana" });
  const large = { subject: "ana", context: { large: true }, attachments: [file.id] };
  await finished(api, large);
  const waiting = (await api.until(await api.start({ ...large, context: { large: true, asks: true } }), "APPROVAL")).id;
  expect(await disposedAfter(api, "31d")).toBe(0);
  const parent = await finished(api);
  expect(await disposedAfter(api, "200d")).toBe(0);
  const forked = (await settled(api, await fork(api, parent, { atRevision: 3 }))).id;

  // Only the first task goes. The one that waits has the same blob and file.
  expect(await disposedAfter(api, "200d")).toBe(1);
  expect(await listed(api)).toEqual([waiting, parent, forked]);
  expect((await api.download(file.id)).status).toBe(200);
  await api.approve((await api.untilCall(waiting, "AWAITING_APPROVAL")).id);
  await api.until(waiting, "COMPLETED");
  await expectSound(api);

  expect(await disposedAfter(api, "200d")).toBe(2);
  expect(await listed(api)).toEqual([waiting]);
  await expectSound(api);
  expect(await disposedAfter(api, "200d")).toBe(2);
  expect([await listed(api), filesIn(api.to), await storedFileBytes(api.stores)]).toEqual([[], [], 0]);

  await finished(api, { subject: "ana", context: { large: true } });
  await expectSound(api);
});

onRealStore(
  "a person is erased within the floor, the erasure is kept as long as any event, and a parent outlives its child",
  async () => {
    const model = scripted(asks(["delegate", { agent: "helper", goal: "Help." }]), asks("pay"), "Done.");
    const api = await archiving(
      shop({
        model,
        models: { quick: scripted("Helped.") },
        agent: { delegates: ["helper"] },
        agents: { helper: { instructions: "Help.", model: "quick" } },
      }),
    );
    const parent = (await api.until(await api.start({ context: { asks: true } }), "APPROVAL")).id;
    await disposedAfter(api, "31d");
    const erased = await finished(api, { agent: "helper", subject: "ana" });
    await disposedAfter(api, "100d");
    expect(await erase(api, "ana")).toMatchObject({ tasks: 1 });

    expect(await disposedAfter(api, "300d")).toBe(1);
    expect([await listed(api), await api.children(parent)]).toEqual([[parent, erased], []]);
    await api.approve((await api.untilCall(parent, "AWAITING_APPROVAL")).id);
    await api.until(parent, "COMPLETED");
    expect((await api.fields(parent, "story { nodes { sentence } }")).story.nodes).not.toEqual([]);
    expect(await disposedAfter(api, "100d")).toBe(1);
    expect(await listed(api)).toEqual([parent]);
    await expectSound(api);
  },
);

test("a trigger neither waits for its archived runs nor starts the disposed ones again", async () => {
  const model = scripted("Heard.", "Heard again.", "Heard once more.");
  const triggers = {
    chat: { agent: "agent", goal: "Talk.", webhook: { secret: SECRET, threadFrom: "thread" } },
    hourly: { agent: "agent", goal: "Report.", every: "1h", continuity: false },
  };
  let api = await archiving(shop({ model, triggers }));
  const routed = async (id) => {
    const delivery = () => deliver(api, "chat", id, { thread: "t" }, { at: new Date(api.clock.now()) });
    await expect.poll(() => runJobs(api).then(delivery)).toMatchObject({ taskId: expect.any(String) });
    return (await api.until((await delivery()).taskId, "INPUT")).id;
  };
  await runJobs(api);
  const first = await routed("first");
  await api.close(first);
  api.pass("1h");
  await expect.poll(() => runJobs(api).then(() => runsOf(api, "hourly"))).toMatchObject([{ status: "COMPLETED" }]);
  await onTrigger(api, "pause", "hourly");
  await api.until(first, "COMPLETED");
  await runJobs(api);
  await disposedAfter(api, "365d 22h");

  renameSync(api.to, `${api.to}.away`);
  api = await api.restart();
  const second = await routed("second");
  expect(second).not.toBe(first);
  renameSync(`${api.to}.away`, api.to);

  await disposedAfter(api, "3h");
  api = await api.restart();
  // The id of a disposed delivery counts as new.
  expect(await routed("first")).toBe(second);
  await onTrigger(api, "resume", "hourly");
  expect(await listed(api)).toEqual([second]);
});
