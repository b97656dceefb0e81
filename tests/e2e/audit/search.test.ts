import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { rotateMasterKey } from "../../../src/app/maintenance.ts";
import { refusal } from "../../support/api-client.ts";
import { launch, runTurns } from "../../support/app.ts";
import { times } from "../../support/async.ts";
import { eventsWhere, rawDumpOf, verifyLog } from "../../support/audit.ts";
import { recalled, remember } from "../../support/memory.ts";
import { postgresStores } from "../../support/scratch.ts";
import { asks, scripted } from "../../support/scripted-model.ts";
import { sql } from "../../support/sql.ts";

const echo = { effect: "read", input: { type: "object" }, auditFields: ["ref"], run: ({ text }) => text };
const goalsWith = async (api, text) =>
  (await eventsWhere(api, { text, type: ["TaskStarted"] })).map(({ content }) => content.goal);

async function callsWhere(api, filter) {
  const text = `query ($filter: ToolCallFilter) {
    toolCalls(filter: $filter) { totalCount nodes { id } } toolCallGroups(filter: $filter, by: [TOOL]) { count } }`;
  const { toolCalls, toolCallGroups } = await api.query(text, { filter });
  expect([toolCalls.totalCount, toolCallGroups[0]?.count ?? 0]).toEqual(times(2, () => toolCalls.nodes.length));
  return toolCalls.nodes.map(({ id }) => id.split(".").at(-1));
}

test("a search finds the events that hold its words, and no others", async () => {
  const api = await launch({ model: scripted("Done.") });
  const long = "a1".repeat(30);
  const goals = [
    "Order 1562789 is approved.",
    "It was not approved.",
    "Write to ana@example.com.",
    "Ana saw an example on bob@mail.com.",
    `Token ${long}x.`,
    "申请退款",
    "退。款",
    "订单1182已发货",
    "订单9和发票1182",
    "Hauptstraße",
    "ຂ້ອຍຕ້ອງການຄືນເງິນ",
  ];
  for (const goal of goals) await api.start({ goal, context: { "key-word": true } });
  const expected = {
    1779192: [],
    1562789: [0],
    "orders approve": [0],
    "NOT approved": [1],
    was: [1],
    "ana@example.com": [2],
    "example ana": [2, 3],
    [`${long}x`]: [4],
    [`${long}y`]: [],
    退款: [5],
    订单1182: [7],
    "1182已": [7],
    "订单 1182": [7, 8],
    HAUPTSTRASSE: [9],
    ຄືນເງິນ: [10],
    "key-word": [...goals.keys()],
    goal: [],
  };
  for (const [text, found] of Object.entries(expected))
    expect(await goalsWith(api, text), text).toEqual(found.map((index) => goals[index]));
  await expect(goalsWith(api, "word ".repeat(201))).rejects.toMatchObject(refusal("BAD_USER_INPUT", "1000 characters"));
});

test("whatever the index proposes, the text decides: in pages, counts, groups, calls and subscriptions", async () => {
  const calls = times(120, (n) => ["echo", { text: n % 50 === 7 ? "needle" : `hay ${n}` }]);
  const { api } = await runTurns([asks(...calls), asks(...calls.slice(10, 50))], { tools: { echo } });
  const typesOf = async (more) => (await eventsWhere(api, { text: "needle" }, "events", more)).map(({ type }) => type);
  const expected = ["ModelReplied", ...times(3, () => "ToolCallSucceeded")];
  expect(await typesOf()).toEqual(expected);

  await sql(
    api.stores.DATABASE_URL,
    `insert into perdure_read.event_texts select place, decode('ff', 'hex')
    from perdure_read.events on conflict (place) do update set terms = excluded.terms`,
  );
  expect([await typesOf(), await typesOf("newestFirst: true")]).toEqual([expected, expected.toReversed()]);
  const { events, eventGroups } = await api.query(`{
    events(filter: { text: "needle" }, first: 3) { totalCount pageInfo { hasNextPage } }
    eventGroups(filter: { text: "needle" }, by: [TYPE]) { count } }`);
  expect([events, eventGroups]).toEqual([
    { totalCount: 4, pageInfo: { hasNextPage: true } },
    [{ count: 3 }, { count: 1 }],
  ]);
  expect(await callsWhere(api, { text: "needle" })).toEqual(["7", "57", "107"]);
  const [{ position }] = await eventsWhere(api, {});
  const { seen } = api.subscribe(`subscription { events(filter: { text: "needle" }, after: "${position}") { type } }`);
  await expect.poll(() => seen.map(({ type }) => type)).toEqual(expected);
});

test("a word is found wherever it stands in a long result or memory, and a long audit value by all of it", async () => {
  const refs = [`${"r".repeat(282)}1`, `${"r".repeat(282)}2`];
  const text = `${times(60_000, (n) => `w${n}`).join(" ")} ${"f".repeat(3_000_000)} needle`;
  const { api } = await runTurns([asks(...refs.map((ref) => ["echo", { ref }]), ["read", {}])], {
    tools: { echo, read: { effect: "read", run: () => text } },
  });
  expect(await callsWhere(api, { text: "w59999 needle" })).toEqual(["2"]);
  expect(await callsWhere(api, { auditFields: { ref: refs[1] } })).toEqual(["1"]);

  // Distinct characters give the most terms that a memory can have.
  const wide = times(31_990, (n) => String.fromCodePoint(n < 20_900 ? 0x4e00 + n : 0xac00 + n - 20_900)).join("");
  await remember(api, [`${wide} needle`, "Something else."]);
  expect((await recalled(api, "needle")).map(({ length }) => length)).toEqual([31_997]);
});

test("a long integer and a price are found in a reply as the model wrote them", async () => {
  const { api } = await runTurns([asks(["echo", '{"order":12345678901234567891,"price":40.50}'])], { tools: { echo } });
  const repliesWith = (text) => eventsWhere(api, { text, type: ["ModelReplied"] });
  expect(await repliesWith("12345678901234567000")).toEqual([]);
  for (const text of ["12345678901234567891", "40.50"]) expect(await repliesWith(text), text).toHaveLength(1);
});

test("terms and names are keyed for one deployment, and outlive a rotation of its master key", async () => {
  const fill = async (api) => {
    const id = await api.start({ goal: "The PIN is 4821.", idempotencyKey: "4821" });
    await api.until(id, "COMPLETED");
    const [memory] = await remember(api, {
      text: "It is Lopez who has a PIN.",
      key: "pin",
      speaker: "Lopez",
      subject: null,
    });
    expect([await goalsWith(api, "4821"), await recalled(api, "pin", { subject: null, entity: "lopez" })]).toEqual([
      ["The PIN is 4821."],
      ["It is Lopez who has a PIN."],
    ]);
    const rows = await sql(
      api.stores.DATABASE_URL,
      `select terms::text as term from perdure_read.event_texts
      union select unnest(tsvector_to_array(terms) || array[gist]) from perdure_read.memories`,
    );
    return { names: [id, memory.id], terms: rows.map(({ term }) => term) };
  };
  const parts = { model: scripted("Done.") };
  const [api, other] = [await launch(parts, await postgresStores()), await launch(parts)];
  const [first, second] = [await fill(api), await fill(other)].map((each) => [...each.names, ...each.terms]);
  expect(first.filter((each) => second.includes(each))).toEqual([]);
  expect(await rawDumpOf(api.stores)).not.toMatch(/lopez|The PIN/i);

  await api.app.stop();
  const PERDURE_NEW_MASTER_KEY = randomBytes(32).toString("base64");
  await rotateMasterKey({ ...api.stores, PERDURE_NEW_MASTER_KEY }, api.folder);
  const rotated = await launch(parts, { ...api.stores, PERDURE_MASTER_KEY: PERDURE_NEW_MASTER_KEY });
  expect((await fill(rotated)).names).toEqual(first.slice(0, 2));
  expect(await verifyLog(rotated, { deep: true })).toMatchObject({ ok: true });
});
