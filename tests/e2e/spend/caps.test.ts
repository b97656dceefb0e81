import { expect, test } from "vitest";
import { scripted } from "../../support/scripted-model.ts";
import { capsOf } from "../../support/spend.ts";
import { simulated, storyOf } from "../../support/triggers.ts";

const waitingTasks = async (api) =>
  (await api.query("{ tasks(filter: { status: [WAITING] }) { totalCount } }")).tasks.totalCount;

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
