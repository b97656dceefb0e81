import { expect, test } from "vitest";
import { launch } from "../../support/app.ts";
import { sleep, times } from "../../support/async.ts";
import { asks, scripted } from "../../support/scripted-model.ts";
import { simulated, storyOf } from "../../support/triggers.ts";

const lookup = { effect: "read", run: () => Math.random() };
const CALL_TOKENS = 110;
const capsOf = async (api) => (await api.query("{ spendCaps { agent period spent } }")).spendCaps;
const waitingTasks = async (api) =>
  (await api.query("{ tasks(filter: { status: [WAITING] }) { totalCount } }")).tasks.totalCount;

test("fifty tasks on two processes pass a cap by at most one call each, and go on when it is raised", async () => {
  const model = scripted(...times(5, () => () => sleep(20).then(() => asks("lookup"))), "Done.");
  const parts = (calls) => ({ model, tools: { lookup }, spend: { month: { tokens: calls * CALL_TOKENS } } });
  const api = await launch(parts(80));
  const servers = [api, await launch(parts(80), api.stores)];
  const ids = await Promise.all(times(50, (n) => servers[n % 2].start()));
  const idle = async () =>
    (await api.query("{ tasks(filter: { status: [QUEUED, RUNNING] }) { totalCount } }")).tasks.totalCount === 0;
  await expect.poll(idle).toBe(true);
  expect(model.requests.length).toSatisfy((calls) => calls >= 80 && calls < 80 + 50);
  expect(await capsOf(api)).toEqual([{ agent: null, period: "month", spent: model.requests.length * CALL_TOKENS }]);
  expect(await api.task(ids.at(-1))).toMatchObject({
    waitingFor: ["BUDGET"],
    error: expect.stringContaining("cap of 8800 tokens a month on all agents"),
  });

  await Promise.all(servers.map((server) => server.reload(parts(1000))));
  for (const id of ids) await api.until(id, "COMPLETED");
});

test("a cap counts what was spent before it was set, holds only its agent and its triggers, and ends at its zone's midnight", async () => {
  const parts = (spend) => ({
    model: { ...scripted("Done."), price: { input: 10_000, output: 0 } },
    agent: { spend },
    agents: { free: { instructions: "Go." } },
    spend: { timeZone: "Asia/Shanghai" },
    triggers: { hourly: { agent: "agent", goal: "Go.", every: "1h" } },
  });
  const api = await simulated(parts(undefined), "2031-01-01T14:30:00Z");
  await api.until(await api.start(), "COMPLETED");
  await api.reload(parts({ day: { usd: 1 } }));
  const held = await api.start();
  await api.until(held, "BUDGET");
  await api.until(await api.start({ agent: "free" }), "COMPLETED");
  await api.after("1h");
  expect([await storyOf(api, "hourly"), await waitingTasks(api)]).toEqual([["Skipped cap"], 1]);
  await api.after("30m");
  await api.until(held, "COMPLETED");
  expect(await capsOf(api)).toEqual([{ agent: "agent", period: "day", spent: 1 }]);
});
