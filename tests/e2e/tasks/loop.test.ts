import { expect, test } from "vitest";
import { ToolError, z } from "../../../src/index.ts";
import { refusal } from "../../support/api-client.ts";
import { launch } from "../../support/app.ts";
import { aborted, gate, times } from "../../support/async.ts";
import { asks, scripted, toolResults } from "../../support/scripted-model.ts";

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

test("tools get the subject and context, and the model sees neither", async () => {
  const model = scripted(asks(["who", { subject: "forged" }]), "Done.");
  const seen = [];
  const api = await launch({ model, tools: { who: read((_input, context) => void seen.push(context)) } });
  const id = await api.start({ subject: "customer-1", context: { tenant: "acme" } });
  await api.until(id, "COMPLETED");
  const [call] = await api.calls(id);
  expect(seen).toMatchObject([
    { taskId: id, subject: "customer-1", context: { tenant: "acme" }, idempotencyKey: call.id },
  ]);
  expect(JSON.stringify(model.requests)).not.toMatch(/customer-1|acme/);
});

test("known failures go back to the model as results", async () => {
  const ran = [];
  const model = scripted(
    asks(
      ["zod", { n: "x" }],
      ["json", { n: 1, stray: 1 }],
      ["zod", '{"n": 1 "m": 2}'],
      ["zod", "[1]"],
      "missing",
      "refuses",
      ["zod", {}],
      ["json", { n: 2 }],
    ),
    "Done.",
  );
  const properties = { n: { type: "integer" }, unit: { type: "string", default: "kg" } };
  const api = await launch({
    model,
    tools: {
      zod: read((input) => ran.push(input) && "ran", { input: z.object({ n: z.number().default(7) }) }),
      json: read((input) => ran.push(input) && "ran", {
        input: { type: "object", properties, additionalProperties: false },
      }),
      refuses: { run: () => Promise.reject(new ToolError("No such order.")) },
    },
  });
  const id = await api.start();
  await api.until(id, "COMPLETED");
  expect(toolResults(model.requests[1])).toEqual([
    expect.stringMatching(/^Error: Invalid arguments: n: .*expected number/),
    "Error: Invalid arguments: must NOT have additional properties (stray)",
    expect.stringMatching(/^Error: The arguments were not valid JSON.*"n": 1 "m"/),
    "Error: The arguments must be a JSON object.",
    'Error: There is no tool "missing". The tools are: zod, json, refuses.',
    "Error: No such order.",
    "ran",
    "ran",
  ]);
  expect(ran).toEqual([{ n: 7 }, { n: 2, unit: "kg" }]);
  const calls = await api.calls(id);
  expect([calls[2].arguments, calls[4].tool, calls[5].result]).toEqual([
    '{"n": 1 "m": 2}',
    "missing",
    { error: "No such order." },
  ]);
});

test("a read is retried under one key after a throw or a timeout, and fails when its retries are spent", async () => {
  const keys = [];
  const flaky = (_input, { idempotencyKey, signal }) => {
    const attempt = keys.push(idempotencyKey);
    return attempt === 1 ? Promise.reject(new Error("reset")) : attempt === 2 ? aborted(signal) : "third time";
  };
  const api = await launch({
    model: scripted(asks("flaky", "broken"), "Done."),
    tools: {
      flaky: read(flaky, { timeout: "50ms" }),
      broken: read(() => Promise.reject(new Error("down")), { retries: 1 }),
    },
  });
  const id = await api.start();
  await api.until(id, "COMPLETED");
  const calls = await api.calls(id);
  expect(calls).toMatchObject([
    { status: "SUCCEEDED", attempts: 3, result: "third time" },
    { status: "FAILED", attempts: 2, error: "down" },
  ]);
  expect(keys).toEqual(times(3, () => calls[0].id));
});

test("parallel calls run together, and each is recorded as it ends", async () => {
  const slow = gate();
  const model = scripted(asks("slow", "fast"), "Done.");
  const api = await launch({ model, tools: { slow: read(() => slow.opened), fast: read(() => "fast") } });
  const id = await api.start();
  await api.untilCall(id, "SUCCEEDED");
  expect((await api.calls(id)).map(({ status }) => status)).toEqual(["RUNNING", "SUCCEEDED"]);
  slow.open("slow");
  await api.until(id, "COMPLETED");
  expect(toolResults(model.requests[1])).toEqual(["slow", "fast"]);
});

test("a result that cannot be kept fails a read, and is still a success for a call that changed something", async () => {
  const api = await launch({
    model: scripted(asks("big", "pay"), "Done."),
    tools: { big: read(() => "x".repeat(2000)), pay: { run: () => ({ cents: 5n }) } },
    limits: { toolResultBytes: 1000 },
  });
  const id = await api.start();
  await api.until(id, "COMPLETED");
  expect(await api.calls(id)).toMatchObject([
    { status: "FAILED", error: expect.stringMatching(/LIMIT_EXCEEDED.*toolResultBytes/) },
    { status: "SUCCEEDED", result: expect.stringContaining("was not kept") },
  ]);
});

test("any past revision can be shown, and checkpoints name those worth returning to", async () => {
  const api = await launch({
    model: scripted(asks("pay"), "Paid."),
    tools: { pay: { approval: true, run: () => "ok" } },
  });
  const id = await api.start();
  const waiting = await api.until(id, "APPROVAL");
  await api.approve((await api.calls(id))[0].id);
  const { revision } = await api.until(id, "COMPLETED");

  expect(await api.task(id, waiting.revision)).toEqual(waiting);
  expect(waiting.stateBar).toContain("Status: Waiting for approval: pay, 0 of 1");
  const then = await api.fields(
    id,
    "toolCalls { nodes { status result } } messages { nodes { text } }",
    waiting.revision,
  );
  expect(then).toEqual({
    toolCalls: { nodes: [{ status: "AWAITING_APPROVAL", result: null }] },
    messages: { nodes: [{ text: "Do the work." }] },
  });
  expect((await api.checkpoints(id)).map(({ label }) => label)).toEqual([
    "Started",
    "Before approval of pay",
    "Before pay",
    "After pay",
    "Replied",
  ]);
  await expect(api.task(id, revision + 1)).rejects.toMatchObject(refusal("BAD_USER_INPUT", `Its last is ${revision}`));
  await expect(api.request(id, 0)).rejects.toMatchObject(refusal("BAD_USER_INPUT", "is TaskStarted"));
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
