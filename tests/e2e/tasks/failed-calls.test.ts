import { expect, test } from "vitest";
import { refusal } from "../../support/api-client.ts";
import { launch } from "../../support/app.ts";
import { asks, scripted } from "../../support/scripted-model.ts";

test("a task that completes after its tool's retries are spent is found by its failed calls", async () => {
  const run = (_input, { context }) => {
    if (context === "outage") throw new Error("The shop is down.");
  };
  const tools = { refund: { effect: "idempotent", retries: 1, run }, look: { effect: "read", run: () => "seen" } };
  // Later steps make the task forget the call itself.
  const api = await launch({ model: scripted(asks("refund"), asks("look"), asks("look"), "I gave up."), tools });
  const [failed, fine] = [await api.start({ context: "outage" }), await api.start()];
  for (const id of [failed, fine]) await api.until(id, "COMPLETED");

  const query = "query ($filter: TaskFilter) { tasks(filter: $filter) { nodes { id failedCallCount } } }";
  const found = async (filter) => (await api.query(query, { filter })).tasks.nodes;
  expect(await found({ status: ["COMPLETED"], hasFailedCalls: true })).toEqual([{ id: failed, failedCallCount: 1 }]);
  expect(await found({ hasFailedCalls: false })).toEqual([{ id: fine, failedCallCount: 0 }]);
  expect(await found({ failedTool: "refund" })).toMatchObject([{ id: failed }]);
  expect(await found({ failedTool: "look" })).toEqual([]);
  await expect(
    api.as("user").query('{ tasks(filter: { failedTool: "refund" }) { nodes { id } } }'),
  ).rejects.toMatchObject(refusal("FORBIDDEN"));
});
