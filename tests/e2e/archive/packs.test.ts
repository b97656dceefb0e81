import fc from "fast-check";
import pg from "pg";
import { expect, onTestFinished, test, vi } from "vitest";
import { ARCHIVE_STREAM } from "../../../src/domain/archive/events.ts";
import { taskStream } from "../../../src/domain/log/streams.ts";
import { archiveChangeOf } from "../../../src/projections/engine/archive-changes.ts";
import { eventsProjection } from "../../../src/projections/events/projection.ts";
import { eventsMatching, groupEvents } from "../../../src/projections/events/queries.ts";
import { spendProjection } from "../../../src/projections/spend/projection.ts";
import { taskStatistics } from "../../../src/projections/tasks/statistics.ts";
import { groupToolCalls, listToolCalls } from "../../../src/projections/tool-calls/queries.ts";
import { archiveLog } from "../../support/archive.ts";
import { erase, sealLog } from "../../support/audit.ts";
import { damagedStreams, rebuild } from "../../support/damage.ts";
import { AMOUNTS, differences, LONG_GOAL, launchDesk, runTasks, WORDS } from "../../support/packs.ts";
import { SEED } from "../../support/random-task.ts";

/** Questions about what happened before now, so that no later event changes an answer. Gives the function that asks them. */
async function questions(api, taskIds, everyNth = 1) {
  const { core } = api.app;
  await core.readModels.reachHead(eventsProjection);
  const all = await eventsMatching(core.readModels, { tasksOnly: true }).page("", 10_000);
  const until = core.clock.now() + 1;
  await expect.poll(() => core.clock.now()).toBeGreaterThan(until);
  const middle = core.log.peekAny(await core.log.storedAt(all[all.length >> 1].item)).at;
  const [acme] = await core.readModels.tenantsIn(eventsProjection);
  const [{ ref }] = await core.sql.query("select min(subject_ref) as ref from perdure_read.tasks");
  const shared = [
    ...[{}, { tool: "book" }, { effect: "read" }, { model: "default" }, { agent: "agent" }, { subjectRef: ref }],
    ...[{ actor: "admin" }, { since: middle }, { until: middle }, { tool: "none" }, { auditFields: {} }],
    ...AMOUNTS.map((amount) => ({ auditFields: { amount } })),
    ...[WORDS[0], `saw ${WORDS[2]}`, "nowhere"].map((text) => ({ text })),
  ];
  const ofEvents = [{ types: ["TaskCompleted", "ToolCallFailed"] }, { billedOnly: true }, { actor: "approver" }];
  const ofCalls = [{ statuses: ["FAILED"] }, { approvedBy: "approver" }, { kinds: ["REAL"] }, { taskId: taskIds[0] }];
  /** Each filter alone, and then some pairs of them. */
  const asked = (filters) => {
    const pairs = fc.sample(fc.shuffledSubarray(filters, { minLength: 2, maxLength: 2 }), { seed: SEED, numRuns: 6 });
    const ways = fc.record({
      after: fc.constantFrom("", ...all.map(({ sortKey }) => sortKey)),
      limit: fc.constantFrom(1, 7, 300),
    });
    const sampled = fc.sample(ways, { seed: SEED, numRuns: 100 });
    return [...filters, ...pairs.map(([one, other]) => ({ ...one, ...other }))]
      .map((filter, index) => ({
        criteria: { until, ...filter },
        models: index < filters.length ? core.readModels : core.coreFor({ tenantRef: acme }).readModels,
        ...sampled[index],
      }))
      .filter((_question, index) => index % everyNth === 0);
  };
  const pagesOf = (list, { after, limit }) =>
    Promise.all([list.count(), list.page("", limit), list.page(after, limit), list.page(after, limit, true)]);
  return async () => ({
    events: await Promise.all(
      asked([...shared, ...ofEvents, { stream: taskStream(taskIds[0]) }]).map(async ({ models, criteria, ...way }) => [
        await groupEvents(models, criteria, ["TYPE", "TOOL", "ACTOR", "DAY"], 1000),
        await pagesOf(eventsMatching(models, criteria), way),
      ]),
    ),
    calls: await Promise.all(
      asked([...shared, ...ofCalls]).map(async ({ models, criteria, ...way }) => [
        await groupToolCalls(models, criteria, ["TOOL", "STATUS", "ACTOR", "EFFECT"], 1000),
        await pagesOf(await listToolCalls(models, criteria, false), way),
      ]),
    ),
    statistics: await taskStatistics(core.readModels, { since: middle, until }, true, 100),
    ofUser: await api.as("acme-ana").query("{ toolCalls { totalCount nodes { id status } } }"),
  });
}

const rowsOf = (run, table, streams) => run(`select from perdure_read.${table} where stream = any($1)`, [streams]);

test("every query answers the same once rows are packed, after late events, and after a rebuild", async () => {
  const { api, run, hung } = await launchDesk();
  const [acme, { log }] = [api.as("acme-admin"), api.app.core];
  const special = [
    api.start({ goal: "heron book,book lookup" }),
    api.start({ goal: LONG_GOAL }),
    api.start({ goal: "lynx refund" }),
    acme.start({ goal: "lynx confirm book", subject: "ana" }),
    api.start({ goal: "heron lookup hang" }),
  ];
  const [[booked, long, approved, confirmed, doubted], others] = await Promise.all([
    Promise.all(special),
    runTasks(api, 18),
  ]);
  await api.as("approver").approve((await api.untilCall(approved, "AWAITING_APPROVAL")).id);
  const asking = await api.untilCall(confirmed, "AWAITING_APPROVAL");
  await api.as("acme-ana").query(`mutation { approveToolCall(id: "${asking.id}") { id } }`);
  const inDoubt = await api.untilCall(doubted, "IN_DOUBT");
  await api.cancel(doubted);
  await api.resolve(inDoubt.id, "FAILED");
  const { forkTask } = await api.query(`mutation { forkTask(input: { taskId: "${booked}", atRevision: 3 }) { id } }`);
  const ids = [booked, long, approved, confirmed, forkTask.id, ...others];
  await Promise.all(ids.map((id) => api.until(id, "COMPLETED")));
  const streams = [doubted, ...ids].map(taskStream);
  api.pass("31d");
  const recent = await runTasks(api, 3, SEED + 1);
  const ask = await questions(api, ids);
  const before = await ask();
  expect(before.ofUser.toolCalls.totalCount).toBe(1);

  await archiveLog(api);
  expect(await ask()).toEqual(before);
  expect([await rowsOf(run, "events", streams), await rowsOf(run, "event_texts", streams)]).toEqual([[], []]);
  expect((await rowsOf(run, "event_texts_packs", [taskStream(long)])).length).toBe(2);
  expect(
    await run("select tool from perdure_read.tool_calls where split_part(id, '.', 1) <> all($1)", [recent]),
  ).toEqual([{ tool: "confirm" }]);
  const after = (await api.query("{ events(first: 1) { pageInfo { endCursor } } }")).events.pageInfo.endCursor;
  const { seen } = api.subscribe(`subscription { events(filter: { tool: "refund" }, after: "${after}") { type } }`);
  await expect.poll(() => seen.at(-1)).toEqual({ type: "ToolCallSucceeded" });

  const segment = await log.storedAt({ stream: ARCHIVE_STREAM, revision: 0 });
  expect(await archiveChangeOf(Object.create(log, { id: { value: "migrated" } }), segment, "")).toBeUndefined();

  hung.open("Paid after all.");
  await expect
    .poll(
      async () =>
        (await api.query('{ toolCalls(filter: { tool: "hang" }) { nodes { contradicted } } }')).toolCalls.nodes,
    )
    .toEqual([{ contradicted: true }]);
  await api.compensate(booked);
  const undone = '{ toolCalls(filter: { tool: "book", status: [SUCCEEDED] }, first: 1000) { nodes { undoneBy } } }';
  await expect
    .poll(async () => (await api.query(undone)).toolCalls.nodes.filter(({ undoneBy }) => undoneBy))
    .toHaveLength(2);
  await erase(api, "bob");
  const askAgain = await questions(api, ids, 3);
  const late = await askAgain();
  expect(await differences(api)).toEqual([]);

  const traitsOf = log.traitsOf.bind(log);
  vi.spyOn(log, "traitsOf").mockImplementation((type) => ({ ...traitsOf(type), archivesStreams: undefined }));
  await rebuild(api);
  expect(await rowsOf(run, "events_packs", streams)).toEqual([]);
  expect(await askAgain()).toEqual(late);
});

test("a search finds archived events while only they, or only their filters, are packed", async () => {
  const { api, run } = await launchDesk();
  const found = `{ events(filter: { text: "saw otter" }, allowStale: true) { totalCount nodes { taskId } } }`;
  const ids = [];
  for (const [behind, ahead] of [
    ["events", "event_texts"],
    ["event_texts", "events"],
  ]) {
    ids.push((await api.until(await api.start({ goal: "otter lookup" }), "COMPLETED")).id);
    const stream = taskStream(ids.at(-1));
    await api.query(found.replace("true", "false"));
    const client = new pg.Client(api.stores.DATABASE_URL).on("error", () => {});
    await client.connect();
    onTestFinished(() => client.end());
    // This holds up only the packing, so that no other write can keep the table ahead from getting there.
    await client.query(`begin; lock perdure_read.${behind}_packs in share mode`);
    api.pass("31d");
    const archived = archiveLog(api);
    await expect.poll(() => rowsOf(run, `${ahead}_packs`, [stream])).toHaveLength(1);
    expect((await api.query(found)).events).toEqual({
      totalCount: ids.length,
      nodes: ids.map((taskId) => ({ taskId })),
    });
    await client.query("commit");
    await archived;
  }
});

test("a disposed stream leaves the read models, its cost stays spent, and its key starts a new task", async () => {
  const { api, run } = await launchDesk({ audit: { disposeAfter: "1y" } });
  const start = async (goal, idempotencyKey) =>
    (await api.until(await api.start({ goal, idempotencyKey, subject: "cy" }), "COMPLETED")).id;
  const [reused, damaged, others] = await Promise.all([
    start("otter book book", "one"),
    start("lynx book", "two"),
    runTasks(api, 3),
  ]);
  const { forkTask } = await api.query(`mutation { forkTask(input: { taskId: "${reused}" }) { id } }`);
  await api.until(forkTask.id, "COMPLETED");
  await sealLog(api);
  const gone = [reused, damaged, forkTask.id, ...others];
  api.pass("31d");
  await archiveLog(api);
  await api.compensate(reused);
  await expect
    .poll(async () => (await api.calls(reused)).map(({ status }) => status))
    .toEqual(Array(4).fill("SUCCEEDED"));
  await expect.poll(() => run("select from perdure_read.queue")).toEqual([]);
  expect(await differences(api)).toEqual([]);
  await api.app.core.log.onDamage([{ stream: taskStream(damaged), revision: 1, problem: "it is torn" }]);
  expect(await rowsOf(run, "events_packs", [taskStream(damaged)])).toEqual([]);
  expect(await run("select cardinality(subject_refs) as owners from perdure_read.damaged_streams")).toEqual([
    { owners: 1 },
  ]);
  api.pass("350d");
  await runTasks(api, 3, SEED + 1);
  api.pass("31d");
  await api.app.core.readModels.reachHead(spendProjection);
  const spent = "select sum(tokens) from perdure_read.spend";
  const spentBefore = await run(spent);

  await archiveLog(api);
  expect(await differences(api)).toEqual([]);
  const tables = await run("select tablename as name from pg_tables where schemaname = 'perdure_read'");
  const mentions = tables.map(({ name }) => `select '${name}' from perdure_read.${name} r where r::text ~ $1`);
  expect(await run(mentions.join(" union "), [gone.join("|")])).toEqual([]);
  expect([await run(spent), await damagedStreams(api)]).toEqual([spentBefore, []]);

  for (const id of [await start("heron lookup", "one"), await start("heron fail", "two")])
    expect(gone).not.toContain(id);
  const listed = `{ toolCalls(filter: { subject: "cy" }) { nodes { tool } } events(filter: { type: ["TaskStarted"] }) { totalCount } }`;
  const expected = { toolCalls: { nodes: [{ tool: "lookup" }, { tool: "fail" }] }, events: { totalCount: 5 } };
  expect(await api.query(listed)).toEqual(expected);
  await run("update perdure_read.spend set tokens = 0; update perdure_read.events_packs set keys = '{}'");
  expect((await differences(api)).map((message) => /"(\w+)"/.exec(message)[1]).sort()).toEqual(["events", "spend"]);
  await rebuild(api);
  expect([await api.query(listed), await differences(api)]).toEqual([expected, []]);
});
