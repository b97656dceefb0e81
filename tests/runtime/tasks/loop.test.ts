import { expect, test } from "vitest";
import { ToolError, z } from "../../../src/index.ts";
import { refusal } from "../../support/api-client.ts";
import { aborted, gate, times } from "../../support/async.ts";
import { launch } from "../../support/runtime.ts";
import { asks, scripted, toolResults } from "../../support/scripted-model.ts";

const read = (run, more = {}) => ({ effect: "read", run, ...more });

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
      flaky: read(flaky),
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
