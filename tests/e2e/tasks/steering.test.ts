import { expect, test } from "vitest";
import { launch } from "../../support/app.ts";
import { gate } from "../../support/async.ts";
import { asks, scripted } from "../../support/scripted-model.ts";

test("a cancel gets through to a task that never pauses for breath", async () => {
  const underWay = gate();
  let count = 0;
  const run = () => {
    if (++count > 20) underWay.open();
    return count;
  };
  const api = await launch({
    model: scripted(asks("count")),
    tools: { count: { effect: "read", run } },
    agent: { budget: { steps: 1_000_000 } },
  });
  const id = await api.start();
  await underWay.opened;
  expect((await api.task(id)).usage.steps).toBeGreaterThan(20);
  expect((await api.cancel(id)).status).toBe("CANCELLED");
});
