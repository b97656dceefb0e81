import { expect, test } from "vitest";
import { z } from "zod";
import { ToolError } from "../../../src/runtime/tools/contract.ts";
import { times } from "../../support/async.ts";
import { runTurns } from "../../support/runtime.ts";
import { asks } from "../../support/scripted-model.ts";

const lookup = { effect: "read", run: () => "The order has shipped." };
const failing = {
  effect: "read",
  run() {
    throw new ToolError("No such order.");
  },
};

test("a plan's steps are blocked by others, and code refuses what the plan forbids", async () => {
  const plan = (change) => asks(["update_plan", change]);
  const { api, id, model, results } = await runTurns(
    [
      plan({
        phase: "Reading\nStatus: Completed",
        steps: [
          { id: "a", title: "Read" },
          { id: "b", title: "Write", after: ["a"] },
        ],
      }),
      plan({ steps: [{ id: "b", status: "running" }] }),
      plan({ steps: [{ id: "a", after: ["b"] }] }),
      plan({ steps: [{ id: "c", status: "done" }] }),
      plan({ steps: [{ id: "a", status: "done" }] }),
    ],
    { agent: { tools: ["update_plan"] } },
  );
  expect(results).toEqual([
    "0 of 2 steps are done.",
    "Error: Step b cannot be running: it is blocked by a.",
    "Error: These steps wait for each other: a, b.",
    "Error: Step c is new, and needs a title.",
    "1 of 2 steps are done.",
  ]);
  expect(model.requests[1].messages.at(-1).content).toContain(
    "Phase: Reading Status: Completed\nPlan:\n  a [pending] Read\n  b [blocked by a] Write\n",
  );
  const { revision } = (await api.checkpoints(id)).find(({ label }) => label === "Plan step done");
  expect((await api.state(id, revision - 1)).plan).toEqual([
    { id: "a", status: "PENDING", blockedBy: [] },
    { id: "b", status: "BLOCKED", blockedBy: ["a"] },
  ]);
  expect((await api.state(id)).plan.map(({ status }) => status)).toEqual(["DONE", "PENDING"]);
  expect((await api.calls(id)).map(({ status }) => status)).toEqual([
    "SUCCEEDED",
    "FAILED",
    "FAILED",
    "FAILED",
    "SUCCEEDED",
  ]);
});

test("a fact must cite a call that succeeded, however long ago, and is kept apart from hypotheses", async () => {
  const fact = (source) => ["update_facts", { facts: [{ text: `Shown by ${source}`, source }] }];
  const { api, id, results } = await runTurns(
    [
      asks("lookup", "failing", ["update_facts", { hypotheses: ["It is lost.", "It is late."] }]),
      asks(fact("failing"), fact("update_facts"), fact("9.0")),
      asks("lookup"),
      asks(["update_facts", { drop: ["H1"] }]),
      asks(fact("lookup"), fact("c00000100")),
    ],
    { tools: { lookup, failing }, agent: { tools: ["lookup", "failing", "update_facts"] } },
  );
  expect(results.slice(3, 6)).toEqual(times(3, () => expect.stringContaining("Record it as a hypothesis")));
  expect(await api.state(id)).toMatchObject({
    facts: [
      { id: "F3", toolCallId: `${id}.3.0` },
      { id: "F4", toolCallId: `${id}.1.0` },
    ],
    hypotheses: [{ id: "H2", text: "It is late." }],
    lastError: expect.stringContaining("update_facts"),
  });
  expect((await api.task(id)).stateBar).toContain(
    "  F3 Shown by lookup (lookup, call 3.0)\nHypotheses:\n  H2 It is late.",
  );
});

test("an agent's own fields follow their rules and schemas, and are migrated for whoever reads them", async () => {
  const fields = {
    mood: { schema: z.enum(["calm", "angry"]) },
    quotes: { schema: z.array(z.number()).max(3), update: "append" },
    contact: { schema: { type: "object", additionalProperties: { type: "string" } }, update: "merge" },
  };
  const set = (values) => asks(["update_state", values]);
  const { api, id, model, results } = await runTurns(
    [
      set({ mood: "angry", quotes: [1], contact: { a: "1" } }),
      set({ mood: "calm", quotes: [2], contact: { b: "2" } }),
      set({ mood: "angry", quotes: [3, 4] }),
      set({ other: 1 }),
    ],
    { agent: { state: { fields } } },
  );
  expect(results.slice(2)).toEqual([
    expect.stringContaining("Nothing was changed. quotes:"),
    'Error: There is no field "other".',
  ]);
  const stored = { mood: "calm", quotes: [1, 2], contact: { a: "1", b: "2" } };
  expect(await api.state(id)).toMatchObject({ version: 1, fields: stored });
  expect((await api.task(id)).stateBar).toContain("  quotes = [1,2]");

  const migrations = { 2: ({ quotes, ...rest }) => ({ ...rest, best: Math.min(...quotes) }) };
  await expect(api.reload({ model, agent: { state: { version: 3, fields, migrations } } })).rejects.toThrow(
    "none to version 3",
  );
  await api.reload({ model, agent: { state: { version: 2, fields: { best: { schema: z.number() } }, migrations } } });
  expect((await api.state(id)).fields).toEqual({ mood: "calm", contact: stored.contact, best: 1 });
});

test("a built-in tool is offered only to an agent that lists it, and yields to a user's tool of its name", async () => {
  const { model, results } = await runTurns([asks("update_plan", "sleep")], {
    tools: { sleep: { run: () => "mine" } },
  });
  expect(model.requests[0].tools.map((tool) => tool.function.name)).toEqual(["sleep"]);
  expect(results).toEqual([expect.stringContaining('There is no tool "update_plan"'), "mine"]);
});
