import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { launch } from "../../support/app.ts";
import { gate, times } from "../../support/async.ts";
import { asks, chunk, scripted, scriptedEndpoint, sendChunks, sendJson } from "../../support/scripted-model.ts";
import { countOf, DOLLAR_A_CALL } from "../../support/spend.ts";

const A_DOLLAR = { prompt_tokens: 5000, completion_tokens: 10, cost: 1 };
const ROOMY = { day: { usd: 1000 } };
const HALF_A_REPLY = chunk({ role: "assistant", content: "x".repeat(400) });

const usageOf = async (api, id) => (await api.fields(id, "usage { costUsd outputTokens estimated }")).usage;

/** What the task, the statistics, the events and the cap each say was spent, before and after a rebuild. */
async function expectBooks(api, id, usd) {
  for (const isRebuilt of [false, true]) {
    if (isRebuilt) await api.query("mutation { rebuild { events } }");
    const { statistics, eventGroups, spendCaps } = await api.query(
      "{ statistics { totalCostUsd } eventGroups(by: []) { costUsd } spendCaps { spent } }",
    );
    const total = statistics.reduce((sum, { totalCostUsd }) => sum + totalCostUsd, 0);
    const books = [(await usageOf(api, id)).costUsd, total, eventGroups[0].costUsd, spendCaps[0].spent];
    expect(books).toEqual(times(4, () => expect.closeTo(usd, 8)));
  }
}

test("a task that is paused or cancelled while it waits for a slot sends nothing and pays nothing", async () => {
  const first = gate();
  const model = scripted(() => first.opened.then(() => "Done."));
  const api = await launch({ model: { ...model, price: DOLLAR_A_CALL, concurrency: 1 } });
  await api.start();
  await expect.poll(() => model.requests.length).toBe(1);
  const [paused, cancelled, last] = [await api.start(), await api.start(), await api.start()];
  await Promise.all([api.pause(paused), api.cancel(cancelled)]);
  first.open();
  await api.until(last, "COMPLETED");
  expect(model.requests).toHaveLength(2);
  expect(await usageOf(api, cancelled)).toMatchObject({ costUsd: null });
});

test("children that wait for one slot stop when their parent's budget is spent, and one that is raised goes on", async () => {
  const delegations = times(8, (n) => ["delegate", { agent: "helper", goal: `Part ${n}.` }]);
  const helper = scripted("Done.");
  const api = await launch({
    model: { ...scripted(asks(...delegations), "Done."), price: { input: 0, output: 0 } },
    models: { helper: { ...helper, price: DOLLAR_A_CALL, concurrency: 1 } },
    agent: { tools: ["delegate"], delegates: ["helper"], budget: { usd: 2 } },
    agents: { helper: { instructions: "Help.", model: "helper" } },
  });
  const id = await api.start();
  await expect.poll(() => countOf(api, "waitingFor: BUDGET")).toBe(6);
  expect(helper.requests).toHaveLength(2);

  const [held] = (await api.query("{ tasks(filter: { waitingFor: BUDGET }) { nodes { id error } } }")).tasks.nodes;
  expect(held.error).toContain(`the usd budget of task ${id}`);
  await api.query(`mutation { raiseBudget(taskId: "${held.id}", budget: { usd: 5 }) { id } }`);
  await api.until(held.id, "COMPLETED");
});

const FAILURES = {
  "an aborted reply": (response) => {
    sendChunks(response, [HALF_A_REPLY, { ...chunk({}, "error"), usage: A_DOLLAR }, "[DONE]"]);
    response.end();
  },
  "an error in a stream": (response) => {
    sendChunks(response, [HALF_A_REPLY, { error: { message: "The engine failed." }, usage: A_DOLLAR }]);
    response.end();
  },
  "an HTTP error": (response) => sendJson(response, { error: { message: "Failed." }, usage: A_DOLLAR }, 500),
};

test.each(Object.keys(FAILURES))("%s is booked as reported, so the cap stops its fallbacks", async (name) => {
  const endpoint = await scriptedEndpoint((_, response) => FAILURES[name](response));
  const model = (fallback) => ({ ...endpoint.model, price: { input: 1, output: 1 }, retries: 0, fallback });
  const models = { second: model("third"), third: model() };
  const api = await launch({ model: model("second"), models, spend: { day: { usd: 2 } } });
  const id = await api.start();
  await api.until(id, "BUDGET");
  expect(endpoint.requests).toHaveLength(2);
  expect(await usageOf(api, id)).toMatchObject({ estimated: false });
  await expectBooks(api, id, 2);
});

test("failed replies spend a task's own budget, which stops the retries", async () => {
  const endpoint = await scriptedEndpoint((_, response) => FAILURES["an aborted reply"](response));
  const api = await launch({ model: { ...endpoint.model, price: DOLLAR_A_CALL }, agent: { budget: { usd: 2 } } });
  await api.until(await api.start(), "BUDGET");
  expect(endpoint.requests).toHaveLength(2);
});

test("a request that is turned away costs nothing", async () => {
  const refusals = [
    (response) => sendJson(response, { error: { message: "Slow down." } }, 429),
    (response) => sendJson(response, { error: { code: 429, message: "Slow down." } }),
    (response) => sendJson(response, { error: { message: "Bad key." } }, 401),
  ];
  const endpoint = await scriptedEndpoint((_, response, n) => (refusals[n - 1] ? refusals[n - 1](response) : "Done."));
  const thrower = { complete: () => Promise.reject(Object.assign(new Error("Busy."), { status: 503 })) };
  const chain = [thrower, { model: "away", baseUrl: "http://127.0.0.1:1/v1" }, ...times(4, () => endpoint.model)].map(
    (model, n) => ({ ...model, price: DOLLAR_A_CALL, retries: 0, fallback: n < 5 ? `m${n + 1}` : undefined }),
  );
  const models = Object.fromEntries(chain.map((model, n) => [`m${n}`, model]));
  const api = await launch({ model: chain[0], models, spend: ROOMY });
  const id = await api.start();
  await api.until(id, "COMPLETED");
  expect((await api.eventTypes(id)).filter((type) => type === "ModelFailed")).toHaveLength(5);
  await expectBooks(api, id, 1);
});

/** A task whose reply has begun and never ends. Its 400 bytes so far are taken for 100 tokens, or a dollar. */
async function inMidReply(settings = {}) {
  const endpoint = await scriptedEndpoint((_, response) => sendChunks(response, [HALF_A_REPLY]));
  const parts = { model: { ...endpoint.model, price: { input: 0, output: 10_000 }, ...settings }, spend: ROOMY };
  const api = await launch(parts);
  const heard = gate();
  api.app.core.wholeLog.deltas.writer = () => ({ write: heard.open, end() {}, close() {} });
  const id = await api.start();
  await heard.opened;
  return { api, id, parts };
}

test("a stream that is cancelled is booked as an estimate of what had come", async () => {
  const { api, id } = await inMidReply();
  await api.cancel(id);
  await expect.poll(() => usageOf(api, id)).toEqual({ costUsd: 1, outputTokens: 100, estimated: true });
  await expectBooks(api, id, 1);
});

test("so is one that times out", async () => {
  const { api, id } = await inMidReply({ timeout: "2s", retries: 0 });
  await api.until(id, "PAUSED");
  await expectBooks(api, id, 1);
});

test("so is one that a shutdown cuts off", async () => {
  const { api, id, parts } = await inMidReply();
  await api.pause(id);
  await api.app.stop();
  await expectBooks(await launch(parts, api.stores), id, 1);
});

test("a parent pays for the request that its cancelled child had in flight", async () => {
  const helper = scripted((_, { signal }) => sleep(60_000, "Done.", { signal }));
  const api = await launch({
    model: { ...scripted(asks(["delegate", { agent: "helper", goal: "Help." }])), price: { input: 0, output: 0 } },
    models: { helper: { ...helper, price: DOLLAR_A_CALL } },
    agent: { tools: ["delegate"], delegates: ["helper"] },
    agents: { helper: { instructions: "Help.", model: "helper" } },
    spend: ROOMY,
  });
  const id = await api.start();
  await expect.poll(() => helper.requests.length).toBe(1);
  await api.cancel(id);
  await expect.poll(() => api.eventTypes(id)).toContain("ChildEnded");
  const { usage } = (await api.events(id)).find(({ type }) => type === "ChildEnded").data;
  expect(usage).toMatchObject({ estimated: true, inputTokens: expect.toSatisfy((tokens) => tokens > 100) });
  await expectBooks(api, id, usage.inputTokens / 100);
});

test("a model with no price is not called under a limit in dollars, and a price that is added later counts", async () => {
  const [model, other] = [scripted("Done."), scripted("Done.")];
  const parts = (price) => ({
    model: { ...model, price: DOLLAR_A_CALL },
    models: { other: { ...other, price } },
    spend: ROOMY,
  });
  const api = await launch(parts(undefined));
  const parent = await api.start();
  await api.until(parent, "COMPLETED");
  const { id } = (
    await api.query(`mutation { forkTask(input: { taskId: "${parent}", atRevision: 0, model: "other" }) { id } }`)
  ).forkTask;
  expect((await api.until(id, "PAUSED")).error).toContain('"other" has no price');
  expect(other.requests).toEqual([]);

  await api.reload(parts(DOLLAR_A_CALL));
  await api.resume(id);
  await api.until(id, "COMPLETED");
  expect(await usageOf(api, id)).toMatchObject({ costUsd: 1 });
});

test("a call that a stopped worker had counted is not counted again, and keeps its first figure", async () => {
  const api = await launch({ model: { ...scripted("Done."), price: DOLLAR_A_CALL }, spend: ROOMY });
  const reported = { inputTokens: 100, outputTokens: 10, cachedTokens: 0, costUsd: 1, estimated: false };
  const { spend } = api.app.core;
  await spend.charge("agent", "task 2", reported, 0);
  expect(await spend.charge("agent", "task 2", { ...reported, costUsd: 0.5, estimated: true }, 0)).toEqual(reported);
  expect(await spend.capUsage()).toMatchObject([{ spent: 1 }]);
});
