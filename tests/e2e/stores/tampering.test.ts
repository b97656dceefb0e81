import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { EventStoreDBClient } from "@eventstore/db-client";
import { describe, expect, inject, onTestFinished, test } from "vitest";
import { verifyBundle } from "../../../src/domain/audit/bundle.ts";
import { SEALS_STREAM } from "../../../src/domain/audit/events.ts";
import { sha256 } from "../../../src/domain/core/digest.ts";
import { authenticator } from "../../../src/domain/log/owner.ts";
import { taskStream } from "../../../src/domain/log/streams.ts";
import { launch } from "../../support/app.ts";
import { times } from "../../support/async.ts";
import { exported, refunded, refunding, sealLog, verifyLog, verifyTask } from "../../support/audit.ts";
import { backend } from "../../support/backend.ts";
import { replaceInTable } from "../../support/log-rows.ts";
import { remember } from "../../support/memory.ts";
import { onRealStore } from "../../support/real-store.ts";
import { eventStoreVariables, scratchFolder } from "../../support/scratch.ts";
import { scripted } from "../../support/scripted-model.ts";
import { sql } from "../../support/sql.ts";
import { loggedEvents, openLog } from "../../support/storage.ts";

const inPostgres = inject("log") === "postgres";
const isRealServer = !inPostgres && Boolean(process.env.TEST_EVENTSTORE_URL);

const edit = (event) => ({
  ...event,
  header: Buffer.from(String(event.header).replace('"id":"approver"', '"id":"somebody"')),
});

function rehashed(events, macOf) {
  let prevHash = null;
  return events.map((event) => {
    const header = Buffer.from(JSON.stringify({ ...JSON.parse(event.header), prevHash }));
    prevHash = sha256(header);
    return { ...event, header, hash: prevHash, mac: macOf?.(prevHash) ?? event.mac };
  });
}

/** Each takes a task's events, and gives those that are left and the revision that must be named. */
const TAMPERINGS = {
  "an event is edited": (events, at) => [events.map(edit), at],
  "its content is edited": (events) => [
    events.with(0, { ...events[0], content: Buffer.from(String(events[0].content).replace("order 1", "order 2")) }),
    0,
  ],
  "an event is edited and the hashes are recomputed": (events, at) => [rehashed(events.map(edit)), at],
  "a holder of the keys does that": (events, _at, macOf) => [rehashed(events.map(edit), macOf), events.length - 1],
  "a MAC is removed": (events, at) => [events.with(at, { ...events[at], mac: undefined }), at],
  "an event is removed": (events, at) => [events.toSpliced(at, 1), at],
  "the tail is removed": (events, at) => [events.slice(0, at), at],
  "the whole stream is removed": () => [[], 0],
};

/** A sealed log, with its server stopped. `tampered` starts another on that log with one stream replaced. */
async function sealedLog(more = {}) {
  const api = await launch(refunding(more), undefined, { roles: ["api", "worker", "projector"] });
  const [other, { id }] = [
    await refunded(api, { goal: "Refund order 3" }),
    await refunded(api, { goal: "Refund order 1" }),
  ];
  const seal = await sealLog(api);
  const all = await loggedEvents(api.app.core.log);

  async function tampered(stream, events) {
    if (inPostgres) {
      await replaceInTable(api.stores.DATABASE_URL, stream, events);
      // The seals are the log's end, and read models that are ahead of their log are refused.
      const resetReadModels = stream === SEALS_STREAM;
      if (resetReadModels) await api.app.stop();
      return launch(refunding(more), api.stores, { roles: ["api"], resetReadModels });
    }
    // EventStoreDB changes no event in place, so the log is written anew beside the old, as one would restore it.
    await api.app.stop();
    const stores = { ...api.stores, ...eventStoreVariables() };
    const target = (await openLog(stores)).store;
    const lengths = new Map();
    for (const event of all.flatMap((each) =>
      each.stream === stream ? events.filter(({ id: kept }) => kept === each.id) : each,
    )) {
      await target.append(event.stream, (lengths.get(event.stream) ?? 0) - 1, [event]);
      lengths.set(event.stream, (lengths.get(event.stream) ?? 0) + 1);
    }
    return launch(refunding(more), stores, { roles: ["api"], resetReadModels: true });
  }
  return { api, id, other, seal, tampered, events: all.filter(({ stream }) => stream === taskStream(id)), all };
}

onRealStore.each(Object.keys(TAMPERINGS))("once sealed, it is found when %s", async (name) => {
  const { api: first, id, other, events, tampered } = await sealedLog();
  const [left, revision] = TAMPERINGS[name](
    events,
    events.findIndex(({ type }) => type === "ToolCallApproved"),
    authenticator(first.app.core.keyring.deployment),
  );
  const api = await tampered(taskStream(id), left);
  const found = { ok: false, problems: [{ stream: taskStream(id), revision }] };
  expect([await verifyLog(api), await verifyTask(api, id), await verifyTask(api, other.id)]).toMatchObject([
    found,
    found,
    { ok: true, seal: { number: 0 }, unsealedEvents: 0 },
  ]);
});

test.runIf(isRealServer)("a stream that EventStoreDB has deleted or truncated is found", async () => {
  const { api, id, other } = await sealedLog();
  const client = EventStoreDBClient.connectionString(api.stores.EVENTSTORE_URL);
  onTestFinished(() => client.dispose());
  const [deleted, truncated] = [id, other.id].map((task) => `${api.stores.EVENTSTORE_NAMESPACE}.${taskStream(task)}`);
  await client.deleteStream(deleted);
  await client.setStreamMetadata(truncated, { truncateBefore: 2 });
  expect((await verifyLog(api)).problems.map(({ stream }) => stream).sort()).toEqual(
    [id, other.id].map(taskStream).sort(),
  );
});

test("seals that are removed are missed only against a copy that was kept elsewhere", async () => {
  const { seal, tampered } = await sealedLog();
  const api = await tampered(SEALS_STREAM, []);
  expect(await verifyLog(api)).toMatchObject({ ok: true, seal: null });
  expect(await verifyLog(api, { anchor: seal })).toMatchObject({
    ok: false,
    problems: [{ message: expect.stringContaining("rolled back") }],
  });
});

onRealStore(
  "seals go to a file and a webhook, outlast a new signing key, and a deep check finds an edited read model",
  async () => {
    const [file, witness] = [join(scratchFolder(), "seals.jsonl"), await backend(() => ({}))];
    const api = await launch(refunding({ audit: { seals: { every: "1s", file, webhook: { url: witness.url } } } }));
    const { id } = await refunded(api, { goal: "Refund order 1", subject: "customer-1" });
    await remember(api, "A memory.");
    await expect.poll(() => verifyTask(api, id), { interval: 200 }).toMatchObject({ ok: true, unsealedEvents: 0 });
    const { rotateSigningKey: key } = await api.query("mutation { rotateSigningKey { id } }");
    const seal = await sealLog(api);
    expect(seal.key).toBe(key.id);
    await expect
      .poll(() => [existsSync(file) && readFileSync(file, "utf8"), witness.requests.map(({ body }) => body).join()])
      .toEqual(times(2, () => expect.stringContaining(seal.root)));
    expect(await verifyLog(api, { deep: true })).toMatchObject({ ok: true, problems: [] });

    await sql(api.stores.DATABASE_URL, "update perdure_read.tool_calls set approved_by = '{somebody}'");
    expect([await verifyLog(api), await verifyLog(api, { deep: true })]).toMatchObject([
      { ok: true },
      { problems: [{ message: expect.stringMatching(new RegExp(`"tool_calls".*${id}`)) }] },
    ]);
  },
);

onRealStore(
  "a bundle verifies with the public key alone, shows no other task, and fails when it is changed or cut",
  async () => {
    const api = await launch(refunding());
    const [other, { id }] = [
      await refunded(api, { goal: "Refund order 3" }),
      await refunded(api, { goal: `${"Long. ".repeat(60_000)}Refund order 1`, subject: "customer-1" }),
    ];
    const { text } = await exported(api, { what: "bundle", task: id });
    const { signingKeys } = await api.query("{ signingKeys { id publicKey } }");
    const lines = text.trim().split("\n");
    expect(await verifyBundle(lines, signingKeys)).toMatchObject({ task: id, withheld: 0 });
    expect(text).not.toContain(other.id);
    const proof = lines.findIndex((line) => line.includes('"proof"'));
    const forgeries = [
      lines.map((line) => line.replace('\\"approver\\"', '\\"somebody\\"')),
      lines.toSpliced(proof - 1, 1),
      lines.slice(0, proof + 1),
      [...lines.slice(0, proof + 1), lines.at(-1)],
    ];
    for (const forged of forgeries)
      await expect(verifyBundle(forged, signingKeys)).rejects.toThrow(/damaged|not whole/);
    await expect(verifyBundle(lines, [])).rejects.toThrow("not a known one");
  },
);

describe.skipIf(inject("log") !== "postgres")("with the log's own table", () => {
  const run = async (api) => (await api.until(await api.start(), "COMPLETED")).id;

  test("a rollback stays reported after newer seals have reached the file", async () => {
    const file = join(scratchFolder(), "seals.jsonl");
    const parts = { model: scripted("Done."), audit: { seals: { every: "1h", file } } };
    const api = await launch(parts);
    const inFile = (seal) => expect.poll(() => existsSync(file) && readFileSync(file, "utf8")).toContain(seal.root);
    await run(api);
    await sealLog(api);
    const [kept] = await sql(
      api.stores.DATABASE_URL,
      "select (select max(position) from perdure_log.appends) as log, position from perdure_ops.bookmarks where name = 'seals'",
    );
    await run(api);
    await inFile(await sealLog(api));
    await api.app.stop();
    await sql(
      api.stores.DATABASE_URL,
      `delete from perdure_log.appends where position > ${kept.log};
      update perdure_ops.bookmarks set position = '${kept.position}'; drop schema perdure_read cascade`,
    );

    const later = await launch(parts, api.stores);
    await run(later).then(() => sealLog(later));
    await inFile(await run(later).then(() => sealLog(later)));
    expect(await verifyLog(later)).toMatchObject({
      ok: false,
      problems: [{ message: expect.stringContaining("rolled back") }],
    });
  });

  test("events that the sealer was made to skip count as unsealed", async () => {
    const api = await launch({ model: scripted("Done."), audit: { seals: { every: "1h" } } });
    await run(api).then(() => sealLog(api));
    const skipped = await run(api);
    await sql(api.stores.DATABASE_URL, "update perdure_ops.bookmarks set position = $1 where name = 'seals'", [
      await api.app.core.log.head(),
    ]);
    await run(api).then(() => sealLog(api));
    expect((await verifyLog(api)).unsealedEvents).toBe((await api.events(skipped)).length);
  });
});
