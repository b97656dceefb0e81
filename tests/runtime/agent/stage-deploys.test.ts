import { expect, test } from "vitest";
import { z } from "../../../src/index.ts";
import { launch } from "../../support/runtime.ts";
import { asks, scripted } from "../../support/scripted-model.ts";

const stage = (name, more = {}) => ({ name, instructions: name, ...more });
const total = (result, check) => [stage("sum", { result, verify: { checks: { check } } })];

test.each([
  [
    "a new stage that next names",
    [stage("draft", { next: () => "send" }), stage("send", { tools: [] })],
    [stage("draft", { next: () => "audit" }), stage("audit"), stage("send", { tools: [] })],
    'the new stage "audit"',
  ],
  [
    "a check for another result",
    total(z.object({ total: z.number() }), ({ total }) => total > 0),
    total(z.object({ lines: z.array(z.number()) }), ({ lines }) => lines.length > 0),
    "another schema, and check check failed",
  ],
])("a task that wakes to %s pauses, names the change, and loses nothing", async (_name, before, after, change) => {
  const model = scripted(
    (request) => (request.tools ? asks(["wait_for_signal", { name: "go" }]) : "Sent."),
    '{"total":1}',
  );
  const parts = (stages) => ({ model, agent: { tools: ["wait_for_signal"], stages } });
  const api = await launch(parts(before));
  const id = await api.start();
  await api.until(id, "SIGNAL");
  await api.reload(parts(after));
  await api.signal(id, "go");
  expect((await api.until(id, "PAUSED")).error).toContain(change);
  await api.reload(parts(before));
  await api.resume(id);
  expect((await api.until(id, "COMPLETED")).usage.steps).toBe(1 + before.length);
  expect(await api.eventTypes(id)).not.toContain("VerificationFailed");
});
