import { expect, test } from "vitest";
import { SYSTEM_CLOCK } from "../../../src/runtime/core/clock.ts";
import { refusal } from "../../support/api-client.ts";
import { launch } from "../../support/app.ts";
import { fork, imported } from "../../support/forks.ts";
import { isSummary, longModel } from "../../support/long-model.ts";
import { asks, scripted } from "../../support/scripted-model.ts";
import { sql } from "../../support/sql.ts";

/** Each scripted reply reports 100 input tokens, so a call costs $0.20. */
const priced = (model) => ({ complete: model.complete, price: { input: 2000, output: 0 } });
const usd = (calls) => Number((calls * 0.2).toFixed(2));
const sum = (rows) => Number(rows.reduce((total, row) => total + row.totalCostUsd, 0).toFixed(6));

const statistics = async (api, filter = null, daily = false) =>
  (
    await api.query(
      `query ($filter: TaskFilter, $daily: Boolean) { statistics(filter: $filter, daily: $daily) {
        agent day tasks totalCostUsd memoryCostUsd dryRunCostUsd costUsd { p50 } } }`,
      { filter, daily },
    )
  ).statistics;

test("statistics count each billed call once, as the caps do", async () => {
  const isExtraction = ({ messages }) => messages[0].content.includes("You keep an agent's memory");
  const main = scripted(
    (request) => (isExtraction(request) ? '{"memories":[]}' : asks(["delegate", { agent: "clerk", goal: "File it." }])),
    "Done.",
  );
  const [clerk, critic] = [scripted("Filed."), scripted('{"approved":true}')];
  const api = await launch({
    model: priced(main),
    models: { clerk: priced(clerk), critic: priced(critic) },
    agent: {
      delegates: ["clerk"],
      verify: { reviewer: "critic" },
      memory: { extract: true },
      spend: { month: { usd: 99 } },
    },
    agents: { clerk: { instructions: "File.", model: "clerk" }, critic: { instructions: "Judge.", model: "critic" } },
    spend: { month: { usd: 100 } },
  });
  const { id } = await api.until(await api.start({ subject: "ana" }), "COMPLETED");
  const extractions = "{ tasks(filter: { kind: [MEMORY], status: [COMPLETED] }) { totalCount } }";
  await expect.poll(async () => (await api.query(extractions)).tasks.totalCount).toBe(1);
  expect(await statistics(api)).toMatchObject([
    { agent: "agent", tasks: 1, totalCostUsd: 0.6, memoryCostUsd: 0.2, costUsd: { p50: expect.closeTo(0.8) } },
    { agent: "clerk", tasks: 1, totalCostUsd: 0.2 },
    { agent: "critic", tasks: 1, totalCostUsd: 0.2 },
  ]);

  const { revision: atRevision } = (await api.events(id)).find(({ type }) => type === "ToolCallSucceeded");
  await api.until(await fork(api, id, { atRevision, tools: "LIVE" }), "COMPLETED");
  await api.until(await fork(api, id), "COMPLETED");
  await imported(api, {
    messages: [
      { role: "user", content: "Hello." },
      { role: "assistant", content: "Hello." },
    ],
  });

  const billed = usd(main.requests.length + clerk.requests.length + critic.requests.length);
  const { spendCaps } = await api.query("{ spendCaps { agent spent } }");
  const capOn = (agent) => spendCaps.find((cap) => cap.agent === agent).spent;
  expect([sum(await statistics(api)), sum(await statistics(api, null, true))]).toEqual([billed, billed]);
  expect(capOn(null)).toBeCloseTo(billed);
  expect(await statistics(api, { agent: "agent" })).toMatchObject([
    { tasks: 2, totalCostUsd: expect.closeTo(capOn("agent")), dryRunCostUsd: 0.4 },
  ]);
  expect(await statistics(api, { kind: ["MEMORY"] })).toMatchObject([{ agent: "agent:memory", totalCostUsd: 0.2 }]);
});

test("summaries are in the total", async () => {
  const { model, requests } = longModel({ turn: (step) => (step < 8 ? asks(["page", { step }]) : "Done.") });
  const page = { effect: "read", run: () => "text ".repeat(400) };
  const api = await launch({ model: { ...priced(model), contextTokens: 4000 }, tools: { page } });
  await api.until(await api.start(), "COMPLETED");
  expect([requests.some(isSummary), sum(await statistics(api))]).toEqual([true, usd(requests.length)]);
});

test("a call is booked on the day that it is made, not on the day that its task began", async () => {
  const clock = { now: Date.parse("2031-01-01T23:59:00Z") };
  const api = await launch({ model: priced(scripted("Hello.")) }, undefined, {
    clock: { ...SYSTEM_CLOCK, now: () => clock.now },
  });
  const { id } = await api.until(await api.start({ conversation: true }), "INPUT");
  clock.now += 120_000;
  await api.send(id, "Again.");
  await expect.poll(async () => (await api.task(id)).usage.steps).toBe(2);
  const secondDay = { day: "2031-01-02", tasks: 0, totalCostUsd: 0.2, costUsd: { p50: null } };
  expect(await statistics(api, null, true)).toMatchObject([
    { day: "2031-01-01", tasks: 1, totalCostUsd: 0.2 },
    secondDay,
  ]);
  expect(await statistics(api, { since: "2031-01-02T00:00:00Z" }, true)).toMatchObject([secondDay]);
});

test("statistics and groups are whole past a page, and refused past the limit on rows", async () => {
  const parts = { model: scripted("Done."), limits: { pageSize: 2, rowsPerRequest: 1500 } };
  const api = await launch(parts);
  await api.until(await api.start(), "COMPLETED");
  const { eventGroups } = await api.query("{ eventGroups(by: [TYPE]) { key } }");
  expect(eventGroups.flatMap(({ key }) => key)).toEqual(
    expect.arrayContaining(["TaskStarted", "ModelReplied", "TaskCompleted"]),
  );

  expect(await api.query("{ tasks { totalCount } }")).toEqual({ tasks: { totalCount: 1 } });
  // Copies of the task's row stand for 12 agents that ran on each of those days.
  const copy = (from, to) =>
    sql(
      api.stores.DATABASE_URL,
      `insert into perdure_read.tasks select copy.*
        from perdure_read.tasks t, generate_series(1, 12) a, generate_series($1::int, $2) d, jsonb_populate_record(t,
          jsonb_build_object('id', a || ' ' || d, 'agent', 'agent ' || a, 'created_at', t.created_at - d * interval '24 hours')) copy
        where t.agent = 'agent'`,
      [from, to],
    );
  await copy(1, 88);
  const rows = await statistics(api, null, true);
  expect([rows.length, rows.at(-1).agent]).toEqual([12 * 88 + 1, "agent"]);
  await copy(89, 130);
  await expect(statistics(api, null, true)).rejects.toMatchObject(refusal("LIMIT_EXCEEDED", "rowsPerRequest"));
});
