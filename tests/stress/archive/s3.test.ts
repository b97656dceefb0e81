import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { S3_ENVIRONMENT, startSeaweed } from "../../../bench/support/seaweed.js";
import { refusal } from "../../support/api-client.ts";
import { archiveLog, archiving, bytesOfLog, isArchived, readingsOf } from "../../support/archive.ts";
import { times } from "../../support/async.ts";
import { sealLog, verifyLog } from "../../support/audit.ts";
import { rebuild } from "../../support/damage.ts";
import { faultyProxy } from "../../support/proxy.ts";
import { asks, scripted } from "../../support/scripted-model.ts";

let s3 = null;
beforeAll(async () => {
  for (const [name, value] of Object.entries(S3_ENVIRONMENT)) vi.stubEnv(name, value);
  s3 = await startSeaweed();
});
afterAll(() => {
  vi.unstubAllEnvs();
  return s3?.stop();
});

const shop = (archive, more = {}) => ({
  model: scripted(asks("look"), "Done."),
  tools: { look: { effect: "read", run: () => "The heron is in stock." } },
  limits: { requestsPerSecond: 100_000 },
  archive,
  ...more,
});
const inBucket = (path, more = {}) => ({ to: `s3://${path}`, endpoint: s3.endpoint, ...more });
const finished = async (api) => (await api.until(await api.start(), "COMPLETED")).id;
const versionsIn = async (Bucket, Prefix) => (await s3.client.listObjectVersions({ Bucket, Prefix })).Versions ?? [];

const TASKS = Number(process.env.TEST_ARCHIVE_TASKS ?? 40);

// Small archives in a folder are the subject of tests/e2e.
test.for(["a bucket", ...(TASKS > 40 ? ["a folder"] : [])])(
  `${TASKS} tasks in %s read as before, also after a rebuild`,
  { timeout: 240_000 },
  async (where) => {
    let api = await archiving(shop(where === "a bucket" ? inBucket("plain/many") : {}));
    const ids = [];
    for (let batch = 0; batch < TASKS / 20; batch++) {
      const starts = times(
        20,
        (n) => `t${n}: startTask(input: { agent: "agent", goal: "Order ${batch}-${n}" }) { id }`,
      );
      ids.push(...Object.values(await api.query(`mutation { ${starts} }`)).map(({ id }) => id));
    }
    const completed = async () =>
      (await api.query("{ tasks(filter: { status: [COMPLETED] }, first: 0) { totalCount } }")).tasks;
    await expect.poll(completed, { timeout: 120_000, interval: 500 }).toEqual({ totalCount: TASKS });
    await sealLog(api);
    api.pass("1s");
    const [head, period] = [
      await api.app.core.log.head(),
      { until: new Date(api.clock.now()).toISOString(), word: "heron" },
    ];
    const some = ids.filter((_, index) => index % Math.ceil(TASKS / 4) === 0);
    // Thousands of lines are compared as one text, which is far quicker.
    const read = async () => JSON.stringify([await readingsOf(api, some, period), await bytesOfLog(api, head)]);
    const before = await read();

    api.pass("31d");
    expect(await archiveLog(api)).toMatchObject({ skipped: 0 });
    const { tasks } = await api.query("{ tasks(first: 1000) { nodes { archived } } }");
    expect(tasks.nodes).toEqual(times(TASKS, () => ({ archived: true })));
    api = await api.restart();
    expect((await read()) === before).toBe(true);
    await rebuild(api);
    expect((await read()) === before).toBe(true);
    expect(await verifyLog(api)).toMatchObject({ ok: true });
  },
);

test("a lock lasts as long as the floor, and needs a bucket that can hold one", async () => {
  const audit = { keep: "7y" };
  const api = await archiving(shop(inBucket("plain/unlocked", { lock: true, after: "0s" }), { audit }));
  const id = await finished(api);
  await expect(archiveLog(api)).rejects.toMatchObject(refusal("UNAVAILABLE", "must have Object Lock turned on"));
  expect(await isArchived(api, id)).toBe(false);

  await api.reload(shop(inBucket("locked/kept", { lock: true, after: "0s" }), { audit }));
  expect(await archiveLog(api)).toMatchObject({ streams: 1 });
  const floor = new Date((await api.fields(id, "updatedAt")).updatedAt);
  floor.setUTCFullYear(floor.getUTCFullYear() + 7);
  const versions = await versionsIn("locked", "kept/");
  expect(versions).toHaveLength(2);
  for (const { Key, VersionId } of versions) {
    const { Retention } = await s3.client.getObjectRetention({ Bucket: "locked", Key });
    expect(Retention.Mode).toBe("COMPLIANCE");
    expect(Retention.RetainUntilDate - floor).toSatisfy((ms) => ms >= 0 && ms < 2 * 86_400_000);
    await expect(s3.client.deleteObject({ Bucket: "locked", Key, VersionId })).rejects.toThrow();
  }

  // A floor that is lowered later does not free what was locked.
  await api.reload(shop(inBucket("locked/kept"), { audit: { disposeAfter: "1d" } }));
  api.pass("1y");
  expect(await archiveLog(api)).toMatchObject({ disposedSegments: 0 });
});

test("a disposal leaves no version of an object in the bucket", async () => {
  const api = await archiving(shop(inBucket("locked/disposed"), { audit: { disposeAfter: "1y" } }));
  await finished(api);
  api.pass("31d");
  await archiveLog(api);
  expect(await versionsIn("locked", "disposed/")).toHaveLength(2);
  api.pass("1y");
  expect(await archiveLog(api)).toMatchObject({ disposedSegments: 1, skipped: 0 });
  expect(await versionsIn("locked", "disposed/")).toEqual([]);
});

test("an object store that fails at any request loses nothing and doubles nothing", async () => {
  const proxy = await faultyProxy(s3.endpoint);
  let api = await archiving(shop(inBucket("plain/failing", { endpoint: proxy.url })));
  const id = await finished(api);
  const head = await api.app.core.log.head();
  const before = await bytesOfLog(api, head);
  api.pass("31d");
  for (const request of [/^PUT .*part-0/, /^PUT .*manifest/, /^GET .*manifest/, /^GET .*part-0/]) {
    proxy.onRequest = (bytes, link) => !request.test(bytes.toString("latin1")) || (link.close() ?? false);
    await expect(archiveLog(api)).rejects.toMatchObject({ code: "UNAVAILABLE" });
    expect([await isArchived(api, id), await bytesOfLog(api, head)]).toEqual([false, before]);
  }
  proxy.onRequest = undefined;
  expect(await archiveLog(api)).toMatchObject({ streams: 1 });
  expect(await versionsIn("plain", "failing/")).toHaveLength(2);

  proxy.refusing = true;
  proxy.cut();
  api = await api.restart();
  await finished(api);
  await expect(api.task(id)).rejects.toMatchObject(refusal("UNAVAILABLE", "of the archive cannot be read"));
  expect(await verifyLog(api)).toMatchObject({ ok: false });
  proxy.refusing = false;
  expect(await bytesOfLog(api, head)).toEqual(before);
});
