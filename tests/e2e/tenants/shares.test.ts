import { expect, test } from "vitest";
import { refusal } from "../../support/api-client.ts";
import { launch } from "../../support/app.ts";
import { sleep } from "../../support/async.ts";
import { exported } from "../../support/audit.ts";
import { backend } from "../../support/backend.ts";
import { SECRET } from "../../support/config.ts";
import { scripted } from "../../support/scripted-model.ts";
import { first, setLimits, tenantTokens, wordIn } from "../../support/tenants.ts";

const auth = tenantTokens("acme", "globex");

/** A scripted model that answers only when it is let to. Each goal begins with the name of its tenant. */
function heldModel() {
  const [asked, waiting] = [[], []];
  const model = scripted(
    (request) => new Promise((resolve) => asked.push(wordIn(request)) && waiting.push(() => resolve("Done."))),
  );
  const answerNext = async () => {
    await expect.poll(() => waiting.length, { interval: 10 }).toBeGreaterThan(0);
    waiting.shift()();
  };
  return { model, asked, waiting, answerNext };
}

async function startAll(api, tenant, count, more = {}) {
  const ids = [];
  for (let index = 0; index < count; index++) ids.push(await api.start({ tenant, goal: `${tenant} work`, ...more }));
  return ids;
}

test("the queue takes turns among tenants within a priority", async () => {
  const { model, asked, answerNext } = heldModel();
  const api = await launch({ model, worker: { concurrency: 1 }, auth });
  await startAll(api, "acme", 6);
  await expect.poll(() => asked).toEqual(["acme"]);
  await startAll(api, "globex", 2);
  await startAll(api, null, 2);
  await startAll(api, "initech", 2, { priority: "HIGH" });
  await api.query("{ tasks { totalCount } }");
  for (let answered = 0; answered < 12; answered++) await answerNext();
  // The one pick in eight that ignores priorities keeps to the turns too.
  const normal = asked.filter((tenant) => tenant !== "initech").slice(1);
  expect([normal.slice(0, 3).sort(), normal.slice(3, 6).sort(), normal.slice(6)]).toEqual([
    ["acme", "globex", "null"],
    ["acme", "globex", "null"],
    ["acme", "acme", "acme"],
  ]);
  expect(normal[2]).toBe("acme");
  expect(asked.lastIndexOf("initech")).toBeLessThanOrEqual(3);
});

test("one tenant's flood of urgent tasks leaves the others their share", async () => {
  const { model, asked, answerNext } = heldModel();
  const api = await launch({ model, worker: { concurrency: 1 }, auth });
  await startAll(api, "acme", 24, { priority: "URGENT" });
  await startAll(api, "globex", 1);
  await api.query("{ tasks { totalCount } }");
  for (let answered = 0; answered < 25; answered++) await answerNext();
  expect(asked.indexOf("globex")).toBeLessThan(22);
});

test("requests for a model's few slots take turns among tenants too", async () => {
  const { model, asked, answerNext } = heldModel();
  const api = await launch({ model: { ...model, concurrency: 1 }, auth });
  const ids = [...(await startAll(api, "acme", 6)), ...(await startAll(api, "globex", 1))];
  await Promise.all(ids.map((id) => api.until(id, "RUNNING")));
  for (const _id of ids) await answerNext();
  expect(asked.indexOf("globex")).toBeLessThanOrEqual(3);
});

test("a tenant's concurrency holds across processes, holds up nobody else, and changes without a restart", async () => {
  const running = { now: 0, most: 0 };
  const gate = { open: false };
  const model = scripted(async (request) => {
    if (wordIn(request) !== "acme") return "Done.";
    running.most = Math.max(running.most, ++running.now);
    do await sleep(15);
    while (!gate.open);
    running.now--;
    return "Done.";
  });
  const parts = { model, auth, tenants: { default: { concurrency: 5 }, acme: { concurrency: 2 } } };
  const api = await launch(parts);
  const other = await launch(parts, api.stores);
  const ids = (await Promise.all([api, other].map((each) => startAll(each, "acme", 12)))).flat();
  for (const id of await startAll(api, "globex", 7)) await api.until(id, "COMPLETED");
  await expect.poll(() => running).toEqual({ now: 2, most: 2 });
  expect(await setLimits(other, "acme", "concurrency: 3")).toEqual({ concurrency: 3, spendCaps: [] });
  await expect.poll(() => running.now).toBe(3);
  gate.open = true;
  for (const id of ids) await api.until(id, "COMPLETED");
  expect(running.most).toBe(3);

  await setLimits(api, "default", "concurrency: 7");
  expect((await setLimits(api, "acme", "concurrency: null")).concurrency).toBe(2);
  await expect
    .poll(() => first(other, "{ tenants { nodes { name concurrency } } }"))
    .toEqual({
      nodes: [
        { name: "acme", concurrency: 2 },
        { name: "globex", concurrency: 7 },
      ],
    });
  await expect(setLimits(api, "acme", "concurrency: 0")).rejects.toMatchObject(
    refusal("BAD_USER_INPUT", "concurrency"),
  );
});

test("a tenant's spend cap holds only that tenant, and usage is grouped and exported by tenant", async () => {
  const model = { ...scripted("Done."), price: { input: 10_000, output: 0 } };
  const api = await launch({
    model,
    auth,
    tenants: { default: { spend: { day: { usd: 2 } } } },
    spend: { day: { usd: 100 } },
  });
  const run = async (tenant, state = "COMPLETED") => api.until(await api.start({ tenant }), state);
  for (const tenant of ["acme", "acme", "globex", null, null, null]) await run(tenant);
  const held = await run("acme", "BUDGET");
  expect(held.error).toContain("the cap of 2 usd a day on the tenant is spent");
  const capsOf = (token) => first(api.as(token), "{ spendCaps { limit spent } }");
  expect(await Promise.all(["acme-viewer", "globex-viewer", "viewer"].map(capsOf))).toEqual([
    [{ limit: 2, spent: 2 }],
    [{ limit: 2, spent: 1 }],
    [{ limit: 100, spent: 6 }],
  ]);

  await setLimits(api, "acme", "spend: { month: { usd: 50 } }");
  await setLimits(api, "default", "spend: { day: { usd: 9 } }");
  await api.until(held.id, "COMPLETED");
  expect(await capsOf("acme-viewer")).toEqual([
    { limit: 9, spent: 3 },
    { limit: 50, spent: 3 },
  ]);
  expect((await setLimits(api, "acme", "spend: { day: { usd: 7 }, month: { usd: null } }")).spendCaps).toMatchObject([
    { limit: 7 },
  ]);
  const groups = await first(api, '{ eventGroups(filter: { type: ["ModelReplied"] }, by: [TENANT]) { key costUsd } }');
  expect(Object.fromEntries(groups.map(({ key, costUsd }) => [key[0], costUsd]))).toEqual({
    acme: 3,
    globex: 1,
    null: 3,
  });
  const usage = async (token) =>
    (await exported(api, { what: "usage", format: "csv" }, token)).text
      .replace(/"\d{4}-\d\d-\d\d",|"|\uFEFF/g, "")
      .trim()
      .split("\r\n");
  const heading = "tenant,day,agent,model,calls,tokens,costUsd";
  expect(await usage("auditor")).toEqual([
    heading,
    ",agent,default,3,330,3",
    "acme,agent,default,3,330,3",
    "globex,agent,default,1,110,1",
  ]);
  expect(await usage("globex-auditor")).toEqual([heading, "globex,agent,default,1,110,1"]);
});

test("a cap in dollars needs prices, and a cap that only stops a tenant's schedule is told of", async () => {
  const hook = await backend(() => ({}));
  const api = await launch({
    model: scripted("Done."),
    auth,
    notifications: { team: { url: hook.url, secret: SECRET, on: ["cap"] } },
  });
  await expect(setLimits(api, "acme", "spend: { day: { usd: 1 } }")).rejects.toMatchObject(
    refusal("BAD_USER_INPUT", "models.default has no price"),
  );
  await setLimits(api, "acme", "spend: { day: { tokens: 1 } }");
  await api.until(await api.start({ tenant: "acme" }), "COMPLETED");
  await api.query(
    'mutation { createTrigger(input: { tenant: "acme", name: "t", agent: "agent", goal: "Go.", every: "1s" }) { name } }',
  );
  await expect
    .poll(() => hook.requests.map(({ body }) => JSON.parse(body)))
    .toMatchObject([{ type: "spend.capped", data: { tenant: "acme" } }]);
});
