import { expect, test } from "vitest";
import { taskStream } from "../../../src/domain/log/streams.ts";
import { launch } from "../../support/app.ts";
import { erase, eventsWhere, exported, sealLog, verifyLog } from "../../support/audit.ts";
import { damagedStreams, eventStoreOperator, rebuild } from "../../support/damage.ts";
import { ownDouble } from "../../support/event-server.ts";
import { eventStoreStores } from "../../support/scratch.ts";
import { scripted } from "../../support/scripted-model.ts";

async function finished(api, input = {}) {
  return (await api.until(await api.start({ subject: "ana", ...input }), "COMPLETED")).id;
}

const listed = async (api) => (await api.query("{ tasks { nodes { id goal } } }")).tasks.nodes.map(({ id }) => id);
const setAside = async (api) => (await damagedStreams(api)).map(({ taskId }) => taskId);

test("a deleted stream's idempotency key is refused, and a truncation that is undone is mended by a rebuild", async () => {
  const api = await launch({ model: scripted("Done.") });
  const operator = eventStoreOperator(api.stores);
  const [deleted, truncated] = [await finished(api, { idempotencyKey: "k" }), await finished(api)];
  await operator.softDelete(taskStream(deleted));
  for (let repeat = 0; repeat < 2; repeat++)
    await expect(api.start({ subject: "ana", idempotencyKey: "k" })).rejects.toThrow(
      `damaged at ${taskStream(deleted)}`,
    );
  const later = await finished(api);
  expect([await listed(api), await setAside(api)]).toEqual([[truncated, later], [deleted]]);

  // Until a scavenge, the whole log still shows what the stream hides.
  await operator.truncate(taskStream(truncated), 2);
  expect(await listed(api)).toEqual([later]);
  expect(await rebuild(api)).toEqual({ damagedStreams: 2 });
  await operator.truncate(taskStream(truncated), 0);
  await rebuild(api);
  expect([await listed(api), await setAside(api)]).toEqual([[truncated, later], [deleted]]);
});

test.each(["export", "rebuild"])(
  "streams that were truncated, deleted or tombstoned, and scavenged, are reported by the next %s, and the rest works",
  async (first) => {
    // A double, since a real server would have to scavenge the other tests' logs too.
    const double = await ownDouble();
    const api = await launch({ model: scripted("Done.") }, await eventStoreStores({ EVENTSTORE_URL: double.url }));
    const operator = eventStoreOperator(api.stores);
    const [kept, ...lost] = [await finished(api), await finished(api), await finished(api), await finished(api)];
    await listed(api);
    await operator.truncate(taskStream(lost[0]), 2);
    await operator.softDelete(taskStream(lost[1]));
    await operator.tombstone(taskStream(lost[2]));
    double.scavenge();

    if (first === "rebuild") expect(await rebuild(api)).toEqual({ damagedStreams: 3 });
    const records = (await exported(api, { what: "events" })).text.trim().split("\n").map(JSON.parse);
    expect(
      records
        .at(-1)
        .omitted.map(({ stream }) => stream)
        .sort(),
    ).toEqual(lost.map(taskStream).sort());
    const own = records.filter(({ stream }) => stream === taskStream(kept));
    expect(own.map(({ id }) => id)).toEqual((await api.events(kept)).map(({ id }) => id));
    expect(await eventsWhere(api, { type: ["TaskStarted"] })).toMatchObject([{ taskId: kept }]);
    await sealLog(api);
    expect((await verifyLog(api)).problems.map(({ stream }) => stream).sort()).toEqual(lost.map(taskStream).sort());
    if (first === "export") expect(await erase(api, "ana")).toMatchObject({ completedAt: expect.any(String) });
    expect(await listed(api)).toEqual([kept]);
  },
);
