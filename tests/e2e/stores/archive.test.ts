import { cpSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { verifyBundle } from "../../../src/domain/audit/bundle.ts";
import { SEALS_STREAM } from "../../../src/domain/audit/events.ts";
import { taskStream } from "../../../src/domain/log/streams.ts";
import { refusal } from "../../support/api-client.ts";
import {
  archiveLog,
  archiving,
  bytesOfLog,
  filesIn,
  hotEvents,
  isArchived,
  readingsOf,
  runJobs,
} from "../../support/archive.ts";
import { gate } from "../../support/async.ts";
import { erase, eventsWhere, exported, sealLog, verifyLog, verifyTask } from "../../support/audit.ts";
import { backend } from "../../support/backend.ts";
import { damagedStreams, rebuild } from "../../support/damage.ts";
import { compared, fork, imported, settled } from "../../support/forks.ts";
import { onRealStore } from "../../support/real-store.ts";
import { asks, scripted } from "../../support/scripted-model.ts";
import { collect } from "../../support/storage.ts";
import { deliver, historyOf, runsOf, SECRET } from "../../support/triggers.ts";

const LARGE = "pelican ".repeat(33_000);

const shop = (more = {}) => ({
  model: scripted(asks("look"), asks("pay"), "Paid."),
  tools: {
    look: { effect: "read", run: (_input, { context }) => (context?.large ? LARGE : "The heron is in stock.") },
    pay: { approval: (_input, { context }) => context?.asks === true, run: () => "paid" },
  },
  ...more,
});

const finished = async (api, input = {}) => (await api.until(await api.start(input), "COMPLETED")).id;

test("old tasks leave the hot store with their blobs, and every read answers as before, also after a rebuild", async () => {
  let api = await archiving(shop());
  const waiting = (await api.until(await api.start({ context: { asks: true } }), "APPROVAL")).id;
  const keyed = await finished(api, { subject: "ana", idempotencyKey: "order-1", goal: "Find the osprey." });
  const large = await finished(api, { subject: "ana", context: { large: true } });
  const forked = (await settled(api, await fork(api, keyed, { atRevision: 3 }))).id;
  const [past] = await imported(api, {
    messages: [
      { role: "user", content: "Hello" },
      { role: "assistant", content: "Hi" },
    ],
  });
  await sealLog(api);
  api.pass("20d");
  const young = await finished(api);
  await sealLog(api);
  api.pass("1s");
  const [old, head] = [[keyed, large, forked, past], await api.app.core.log.head()];
  const period = { until: new Date(api.clock.now()).toISOString(), word: "heron" };
  const read = async () => [await readingsOf(api, [...old, young, waiting], period), await bytesOfLog(api, head)];
  const before = await read();
  expect(await archiveLog(api)).toMatchObject({ streams: 0, events: 0, bytes: 0 });

  api.pass("11d");
  const blob = (await eventsWhere(api, { type: ["BlobChunkStored"] })).length;
  const done = await archiveLog(api);
  expect([blob, done]).toMatchObject([2, { streams: old.length + 1, skipped: 0 }]);
  const objects = filesIn(api.to).map((name) => readFileSync(join(api.to, name)));
  expect(objects.reduce((sum, { length }) => sum + length, 0)).toBe(done.bytes);
  const unpacked = objects.map((bytes) => (bytes.readUInt16BE() === 0x1f8b ? gunzipSync(bytes) : bytes));
  expect(Buffer.concat(unpacked).toString("latin1")).not.toMatch(/heron|pelican|osprey|ToolCallStarted/);
  for (const id of old)
    expect([await isArchived(api, id), (await hotEvents(api, taskStream(id))) <= 1]).toEqual([true, true]);
  expect([await isArchived(api, young), await isArchived(api, waiting)]).toEqual([false, false]);

  api = await api.restart();
  expect(await read()).toEqual(before);
  expect(await rebuild(api)).toEqual({ damagedStreams: 0 });
  expect(await read()).toEqual(before);
  const followed = collect(api.app.core.tiers.store, "");
  await expect.poll(() => followed.at(-1)?.position >= head).toBe(true);
  expect(followed.filter(({ position }) => position <= head).map(({ position }) => position)).toEqual(
    before[1].map((line) => line.split(" ")[0]),
  );
  expect(await verifyLog(api, { deep: true })).toMatchObject({ ok: true });
  expect(await verifyTask(api, forked)).toMatchObject({ ok: true, unsealedEvents: 0 });
  const { signingKeys } = await api.query("{ signingKeys { id publicKey } }");
  const bundle = await exported(api, { what: "bundle", task: large });
  expect(await verifyBundle(bundle.text.split("\n"), signingKeys)).toMatchObject({ task: large, withheld: 0 });
  expect(await archiveLog(api)).toMatchObject({ streams: 0 });

  expect(await api.start({ subject: "ana", idempotencyKey: "order-1", goal: "Find the osprey." })).toBe(keyed);
  const again = (await settled(api, await fork(api, large, { atRevision: 0 }))).id;
  expect(await compared(api, large, again)).toMatchObject({ identical: true });
  await api.approve((await api.untilCall(waiting, "AWAITING_APPROVAL")).id);
  await api.until(waiting, "COMPLETED");
});

test("an erasure and a late outcome are appended to an archived task, and no segment changes", async () => {
  const late = gate();
  const model = scripted(asks("send"), "Sent.");
  let api = await archiving({ model, tools: { send: { timeout: "50ms", run: () => late.opened } } });
  const doubted = await api.start({ goal: "Send the letter." });
  await api.untilCall(doubted, "IN_DOUBT");
  await api.cancel(doubted);
  const erased = await api.start({ subject: "ana", goal: "Tell the osprey." });
  await api.cancel(erased);
  await settled(api, erased);
  await expect
    .poll(async () => {
      api.pass("31d");
      await archiveLog(api);
      return [await isArchived(api, doubted), await isArchived(api, erased)];
    })
    .toEqual([true, true]);
  const objects = () => filesIn(api.to).map((name) => readFileSync(join(api.to, name), "base64"));
  const before = objects();

  late.open("The letter went after all.");
  await expect.poll(async () => JSON.stringify(await api.events(doubted))).toContain("went after all");
  expect(await erase(api, "ana")).toMatchObject({ tasks: 1, completedAt: expect.any(String) });
  api = await api.restart();
  const events = await api.events(erased);
  expect([events.at(-1).type, JSON.stringify(events).includes("osprey")]).toEqual(["TaskErased", false]);
  expect(await eventsWhere(api, { text: "osprey" })).toEqual([]);
  expect(objects()).toEqual(before);
  expect(await verifyLog(api, { deep: true })).toMatchObject({ ok: true });
});

test("deliveries, notifications, trails and old seals are archived once they are over", async () => {
  const receiver = await backend(() => ({}));
  const triggers = { hook: { agent: "agent", goal: "Handle it.", webhook: { secret: SECRET } } };
  const notifications = { ops: { url: receiver.url, secret: SECRET } };
  let api = await archiving({ model: scripted("Done."), triggers, notifications });
  await runJobs(api);
  await deliver(api, "hook", "first", { order: 1 });
  const statuses = async () => (await api.query("{ notifications { nodes { status } } }")).notifications.nodes;
  await expect.poll(() => runJobs(api).then(statuses)).toEqual([{ status: "DELIVERED" }]);
  for (let seals = 0; seals < 17; seals++) await exported(api, { what: "events" }).then(() => sealLog(api));
  const seals = async () => (await api.query("{ seals(first: 17) { nodes { number root } } }")).seals.nodes;
  const read = async () => [await historyOf(api, "hook"), await statuses(), await seals()];
  const before = await read();

  api.pass("32d");
  expect(await archiveLog(api)).toMatchObject({ streams: 5, segments: 3 });
  expect(await hotEvents(api, SEALS_STREAM)).toBeLessThan(4);
  api = await api.restart();
  expect(await read()).toEqual(before);
  expect(await eventsWhere(api, { type: ["DataExported"] })).toHaveLength(17);
  await deliver(api, "hook", "first", { order: 1 }, { at: new Date(api.clock.now()) });
  await runJobs(api);
  expect(await runsOf(api, "hook")).toHaveLength(1);
  expect(await verifyLog(api, { deep: true })).toMatchObject({ ok: true });
});

onRealStore("without its archive a server starts and works, and says what it cannot read", async () => {
  let api = await archiving(shop());
  const old = await finished(api, { subject: "ana", context: { large: true } });
  api.pass("31d");
  await archiveLog(api);
  renameSync(api.to, `${api.to}.away`);
  api = await api.restart();

  const live = await finished(api);
  expect((await api.query("{ tasks { nodes { id archived } } }")).tasks.nodes).toEqual([
    { id: old, archived: true },
    { id: live, archived: false },
  ]);
  const unavailable = refusal("UNAVAILABLE", "the archive's folder is not there");
  await expect(api.task(old)).rejects.toMatchObject(unavailable);
  await sealLog(api);
  expect(await verifyTask(api, live)).toMatchObject({ ok: true });
  const { ok, problems } = await verifyLog(api);
  expect([ok, problems[0].message]).toEqual([false, unavailable.message]);
  expect(await damagedStreams(api)).toEqual([]);

  // A process that still has the task in its cache must not log what the projectors of others could not read.
  renameSync(`${api.to}.away`, api.to);
  await api.events(old);
  renameSync(api.to, `${api.to}.away`);
  await expect(fork(api, old, { atRevision: 0 })).rejects.toMatchObject(unavailable);

  api = await api.restart({ archive: undefined });
  await expect(api.task(old)).rejects.toMatchObject(refusal("UNAVAILABLE", "Set archive.to"));
  await expect(archiveLog(api)).rejects.toMatchObject(refusal("CONFLICT", "There is no archive"));
  await api.reload(shop({ archive: { to: `${api.to}.away` } }));
  expect(await api.task(old)).toMatchObject({ status: "COMPLETED" });
});

onRealStore(
  "verification names a changed byte, a missing segment and a swapped one, and blames no stream",
  async () => {
    const api = await archiving(shop());
    for (let round = 0; round < 2; round++) {
      await finished(api);
      api.pass("31d");
      await archiveLog(api);
    }
    const folder = join(api.to, api.app.core.log.id);
    const [first, second] = new Set(filesIn(folder).map((name) => name.split("/")[0]));
    cpSync(folder, `${folder}.good`, { recursive: true });
    const found = async (spoil) => {
      spoil();
      const { ok, problems } = await verifyLog(api);
      cpSync(`${folder}.good`, folder, { recursive: true });
      return [ok, problems[0].message];
    };
    const flip = (name) => () => {
      const bytes = readFileSync(join(folder, second, name));
      bytes[bytes.length >> 1] ^= 1;
      writeFileSync(join(folder, second, name), bytes);
    };
    const named = (text) => [false, expect.stringMatching(new RegExp(`Segment ${second} .*${text}`))];
    expect(await found(flip("part-0.bin"))).toEqual(named("byte 0 of .*part-0.bin does not match its digest"));
    expect(await found(flip("manifest.json.gz"))).toEqual(named("manifest is not the one that was logged"));
    expect(await found(() => rmSync(join(folder, second), { recursive: true }))).toEqual(named("is missing"));
    expect(await found(() => cpSync(join(folder, first), join(folder, second), { recursive: true }))).toEqual(
      named("swapped"),
    );
    expect([(await verifyLog(api)).ok, await damagedStreams(api)]).toEqual([true, []]);
  },
);

onRealStore(
  "two servers that archive at once write each stream once, and a stream larger than a segment has its own",
  async () => {
    const model = scripted(asks(...Array(24).fill("read")), "Read.");
    let page = 0;
    const tools = {
      read: { effect: "read", run: (_input, { context }) => `${page++}`.padEnd(context?.chars ?? 0, "~") },
    };
    const api = await archiving({ model, tools, agent: { maxRepeats: 100 } });
    const other = await api.another(api.stores, {}, ["api"]);
    const ids = [await finished(api, { context: { chars: 100_000 } }), await finished(api)];
    const head = await api.app.core.log.head();
    const before = await bytesOfLog(api, head);
    api.pass("31d");
    const [a, b] = await Promise.all([archiveLog(api), archiveLog(other)]);
    const { archive } = await api.query("{ archive { segments streams } }");
    expect([a.streams + b.streams, a.segments + b.segments]).toEqual([archive.streams, archive.segments]);
    expect(filesIn(api.to).filter((name) => name.endsWith(".gz"))).toHaveLength(archive.segments);
    expect(await Promise.all(ids.map((id) => isArchived(other, id)))).toEqual([true, true]);
    expect(await bytesOfLog(other, head)).toEqual(before);
  },
);
