import { expect, test } from "vitest";
import { launch } from "../../support/app.ts";
import { asks, scripted } from "../../support/scripted-model.ts";

const counter = () => {
  let count = 0;
  return { effect: "read", run: () => ++count };
};

test("a cancel gets through to a task that never pauses for breath", async () => {
  const api = await launch({
    model: scripted(asks("count")),
    tools: { count: counter() },
    agent: { budget: { steps: 1_000_000 } },
  });
  const id = await api.start();
  await expect.poll(async () => (await api.task(id)).usage.steps).toBeGreaterThan(20);
  expect((await api.cancel(id)).status).toBe("CANCELLED");
});
