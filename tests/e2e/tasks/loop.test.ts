import { expect, test } from "vitest";
import { refusal } from "../../support/api-client.ts";
import { launch } from "../../support/app.ts";
import { gate, times } from "../../support/async.ts";
import { asks, scripted } from "../../support/scripted-model.ts";

const read = (run, more = {}) => ({ effect: "read", run, ...more });

test("a task runs its tools and completes, and each intent is stored before it is acted on", async () => {
  const lastEvent = async (id) => (await api.eventTypes(id)).at(-1);
  const started = gate();
  const api = await launch({
    model: { ...scripted(asks("look"), async () => lastEvent(await started.opened)), price: { input: 1, output: 10 } },
    tools: { look: read((_input, { taskId }) => lastEvent(taskId)) },
  });
  const id = await api.start();
  started.open(id);
  expect(await api.until(id, "COMPLETED")).toMatchObject({
    goal: "Do the work.",
    reply: "ModelRequested",
    error: null,
    usage: { steps: 2, totalTokens: 220, costUsd: 0.0004, estimated: false },
  });
  expect(await api.calls(id)).toMatchObject([
    { tool: "look", status: "SUCCEEDED", result: "ToolCallStarted", effect: "READ" },
  ]);
  const events = await api.events(id);
  expect(events.map(({ type }) => type).join(" ")).toBe(
    "TaskStarted TaskClaimed ModelRequested ModelReplied ToolCallAssessed ToolCallStarted ToolCallSucceeded ModelRequested ModelReplied TaskCompleted",
  );
  expect(events.slice(1).map(({ prevHash }) => prevHash)).toEqual(events.slice(0, -1).map(({ hash }) => hash));
  expect(events[6].causationId).toBe(events[5].id);
});

test("twenty starts with one key make one task; other input under that key is a conflict", async () => {
  const model = scripted("Done.");
  const api = await launch({ model });
  const other = await launch({ model }, api.stores);
  const ids = await Promise.all(
    times(20, (n) => (n % 2 ? api : other).start({ idempotencyKey: "once", context: { a: 1, b: 2 } })),
  );
  expect(new Set(ids).size).toBe(1);
  await api.until(ids[0], "COMPLETED");
  expect(await api.start({ idempotencyKey: "once", context: { b: 2, a: 1 } })).toBe(ids[0]);
  await expect(api.start({ idempotencyKey: "once", goal: "Other work." })).rejects.toMatchObject(refusal("CONFLICT"));
  expect((await api.query("{ tasks { totalCount } }")).tasks.totalCount).toBe(1);
  expect(model.requests).toHaveLength(1);
  expect(await api.as("operator").start({ idempotencyKey: "once" })).not.toBe(ids[0]);
});

test("what does not exist is named", async () => {
  const api = await launch({ model: scripted("Done.") });
  const id = await api.start();
  expect([await api.task("nothing"), await api.task("nul \0")]).toEqual([null, null]);
  await expect(api.start({ agent: "agnet" })).rejects.toMatchObject(refusal("NOT_FOUND", "The agents are: agent"));
  await expect(api.start({ goal: " " })).rejects.toMatchObject(refusal("BAD_USER_INPUT", "goal is empty"));
  for (const attempt of [() => api.cancel("nothing"), () => api.approve("nothing"), () => api.approve(`${id}.9.0`)]) {
    await expect(attempt()).rejects.toMatchObject(refusal("NOT_FOUND"));
  }
});

test("when the worker is full, the most urgent task goes next", async () => {
  const held = gate();
  const model = scripted(() => held.opened);
  const api = await launch({ model, worker: { concurrency: 1 } });
  await api.until(await api.start({ goal: "first" }), "RUNNING");
  const ids = [];
  for (const priority of ["LOW", "NORMAL", "HIGH"]) ids.push(await api.start({ goal: priority, priority }));
  expect((await api.query("{ tasks(filter: { status: [QUEUED] }) { totalCount } }")).tasks.totalCount).toBe(3);
  await expect
    .poll(async () => (await api.query("{ readModels { caughtUp } }")).readModels.every((model) => model.caughtUp))
    .toBe(true);
  held.open("Done.");
  await api.until(ids[0], "COMPLETED");
  expect(model.requests.map(({ messages }) => messages[1].content.split("\n")[0])).toEqual([
    "first",
    "HIGH",
    "NORMAL",
    "LOW",
  ]);
});
