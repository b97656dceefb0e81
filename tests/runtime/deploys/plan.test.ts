import { expect, test, vi } from "vitest";
import { z } from "../../../src/index.ts";
import { planOn } from "../../support/deploy-plan.ts";
import { launch } from "../../support/runtime.ts";
import { asks, scripted } from "../../support/scripted-model.ts";
import { startFlow, withWorkflow } from "../../support/workflows.ts";

const impactsIn = ({ tasks }) =>
  tasks.flatMap(({ impacts }) => impacts.map(({ severity, reason }) => `${severity} ${reason}`));

async function chatting(parts) {
  const api = await launch(parts);
  const id = await api.start({ conversation: true });
  await api.until(id, "INPUT");
  return { api, id };
}

test("new instructions affect no task, which only becomes outdated", async () => {
  const model = scripted("Hello.");
  const { api } = await chatting({ model });
  expect(await planOn(api, { model, agent: { instructions: "Be brief.", budget: { steps: 9 } } })).toEqual({
    changes: [{ part: "agent agent", change: "changed", aspects: ["budget", "instructions"] }],
    ...{ openTasks: 1, outdatedTasks: 1, replayedWorkflows: 0, stuckTasks: 0, tasks: [] },
  });
});

test("a removed model, check and reviewer hold a task up, which an upgrade then mends", async () => {
  const model = scripted("Hello.");
  const verify = { checks: { polite: () => true }, reviewer: "judge" };
  const agents = { judge: { instructions: "Judge.", model: "judge" } };
  const models = { other: model, judge: scripted('{"approved":true}') };
  const { api, id } = await chatting({ model, models, agents, agent: { model: "other", verify } });
  const plan = await planOn(api, { model });
  expect(impactsIn(plan)).toEqual([
    expect.stringMatching(/^STUCK The config lacks model other, check polite, agent judge,/),
  ]);
  expect(plan.tasks).toMatchObject([{ id, agent: "agent", status: "WAITING", canUpgrade: true }]);

  await api.reload({ model });
  expect((await api.send(id, "Hello?").then(() => api.task(id))).error).toContain("needs model other");
  expect(await planOn(api, { model })).toMatchObject({ stuckTasks: 0, tasks: [{ severity: "STUCK_ALREADY" }] });
  expect((await planOn(api, { model }, { running: null })).stuckTasks).toBe(1);
  await api.upgrade(id);
  expect((await api.until(id, "INPUT")).usage.steps).toBe(3);
  expect((await planOn(api, { model })).tasks).toEqual([]);
});

test("stricter rules are named for the call that waits and for later ones, and only by the deploy that brings them", async () => {
  const model = scripted(asks("pay"), "Done.");
  const parts = (rules) => ({ model, tools: { pay: { run() {}, effect: "idempotent", approval: true, ...rules } } });
  const api = await launch(parts());
  const id = await api.start();
  const call = await api.untilCall(id, "AWAITING_APPROVAL");
  expect((await planOn(api, parts({ effect: "read", approval: false }))).tasks).toEqual([]);
  const stricter = parts({ effect: "irreversible", approval: { approvers: 2 } });
  const plan = await planOn(api, stricter);
  expect(impactsIn(plan)).toEqual([
    "CHANGED Calls to pay would count as irreversible, and need 2 approvals, by the new rule.",
    "CHANGED The call to pay would need 2 approvals, by the new rule.",
  ]);
  expect(plan.tasks[0].impacts[1].call).toEqual({ id: call.id, tool: "pay", awaitsApproval: true });

  await api.reload(stricter);
  expect((await planOn(api, stricter)).tasks).toEqual([]);
  await api.approve(call.id);
  expect((await api.until(id, "APPROVAL")).stateBar).toContain("pay, 1 of 2");
});

test("a refinement that the schema does not show is found by the call that it refuses", async () => {
  const model = scripted(asks(["pay", { usd: 500 }]), "Done.");
  const parts = (usd) => ({ model, tools: { pay: { input: z.object({ usd }), approval: true, run() {} } } });
  const api = await launch(parts(z.number()));
  await api.untilCall(await api.start(), "AWAITING_APPROVAL");
  const plan = await planOn(api, parts(z.number().refine((usd) => usd < 100, "too much")));
  expect([plan.changes, impactsIn(plan)]).toEqual([[], [expect.stringMatching(/^CHANGED .* refused.*too much/)]]);
});

test("a plan runs no tool, approval function, check, step or model", async () => {
  const ran = vi.fn(() => true);
  const model = scripted(asks("pay"), "Done.");
  const run = async (flow) => {
    await Promise.all([flow.step("first", ran), flow.tool("pay")]);
  };
  const parts = {
    model,
    tools: { pay: { approval: ran, run: ran, reconcile: ran } },
    agent: { verify: { checks: { ran } } },
    workflows: { order: { run, tools: ["pay"] } },
  };
  const api = await launch(parts);
  for (const agent of ["agent", "order"]) await api.until(await api.start({ agent }), "APPROVAL");
  ran.mockClear();
  const longer = (flow) => Promise.all([run(flow), flow.step("second", ran)]);
  const plan = await planOn(api, { ...parts, workflows: { order: { run: longer, tools: ["pay"] } } });
  expect(plan).toMatchObject({ openTasks: 2, replayedWorkflows: 1, tasks: [] });
  expect([ran.mock.calls.length, model.requests.length]).toEqual([0, 1]);
});

test("a migration that throws is named for the tasks whose fields it cannot take", async () => {
  const model = scripted(
    (request) => (request.messages[1].content.startsWith("Note") ? asks(["update_state", { tags: [] }]) : "Hi."),
    "Hi.",
  );
  const parts = (more) => ({
    model,
    agent: {
      verify: { checks: { any: () => true } },
      state: { fields: { tags: { schema: z.array(z.string()) } }, ...more },
    },
  });
  const { api, id } = await chatting(parts());
  await api.until(await api.start({ goal: "Note it.", conversation: true }), "INPUT");
  const next = parts({ version: 2, migrations: { 2: ({ tags }) => ({ tags: tags.map(String) }) } });
  expect((await planOn(api, next)).tasks).toMatchObject([
    {
      id,
      severity: "STUCK",
      impacts: [{ cause: "state" }],
      canUpgrade: false,
      upgradeRefusal: expect.stringContaining("migration"),
    },
  ]);
  await api.reload(next);
  await api.send(id, "Again.");
  expect((await api.until(id, "PAUSED")).error).toContain("A migration of its state fields failed");
});

test("another result schema and a removed delegate are named, and stop no deploy", async () => {
  const model = scripted('{"n":1}');
  const parts = (result, agents) => ({
    ...{ model, agents },
    agent: { result, verify: { checks: { any: () => true } }, delegates: Object.keys(agents) },
  });
  const { api } = await chatting(parts(z.object({ n: z.number() }), { helper: { instructions: "Help." } }));
  expect(impactsIn(await planOn(api, parts(z.object({ m: z.number() }), {})))).toEqual([
    expect.stringContaining("CHANGED The new checks would get a result of the old schema."),
    "CHANGED Delegating to helper would fail.",
  ]);
});

test("a workflow is stuck if it is removed or its new code throws, and flow.changed keeps it going", async () => {
  const model = scripted("Hello.");
  const parts = (run) => ({ model, workflows: { order: { run } } });
  const api = await launch(parts((flow) => flow.signal("go")));
  await api.until(await api.start({ agent: "order" }), "SIGNAL");
  const impactsOf = async (next) => impactsIn(await planOn(api, next));
  expect(await impactsOf({ model })).toEqual([expect.stringContaining("STUCK The config lacks workflow order")]);
  const throwing = (flow) =>
    Promise.all([flow.signal("go"), flow.step("look", () => 1), Promise.reject(new Error("No"))]);
  expect(await impactsOf(parts(throwing))).toEqual(['STUCK The workflow would fail, since the new code throws "No".']);
  const stepFirst = (isWanted) => async (flow) => {
    if (isWanted(flow)) await flow.step("look", () => 1);
    await flow.signal("go");
  };
  expect(await impactsOf(parts(stepFirst(() => true)))).toEqual([expect.stringContaining('asks for the step "look"')]);
  expect(await impactsOf(parts(stepFirst((flow) => flow.changed("look first"))))).toEqual([]);
});

test("a task that cannot be read stops no other, and dry runs are left out", async () => {
  const model = scripted("Hello.");
  const { api, id } = await chatting({ model, tools: { look: { run() {} } } });
  const input = { taskId: id, atRevision: 0, tools: "SIMULATED" };
  await api.stop();
  const idle = await launch({ model, tools: { look: { run() {} } } }, api.stores, { roles: [] });
  await idle.query("mutation ($input: ForkTaskInput!) { forkTask(input: $input) { id } }", { input });
  const plan = await planOn(idle, { model }, { taskIds: ["lost", ...api.stores.taskIds] });
  expect(plan.tasks).toMatchObject([
    { id: "lost", severity: "STUCK", impacts: [{ cause: "unreadable" }] },
    { id, severity: "STUCK", impacts: [{ cause: "missing" }] },
  ]);
});

test("a workflow that is about to fail under the running code too does not fail the plan", async () => {
  const parts = withWorkflow((flow) => flow.tool("pay"), { tools: { pay: { approval: true, run: () => "Paid." } } });
  const api = await launch(parts);
  const id = await startFlow(api);
  const call = await api.untilCall(id, "AWAITING_APPROVAL");
  await api.pause(id);
  await api.deny(call.id);
  expect(await planOn(api, parts)).toMatchObject({ stuckTasks: 0, tasks: [{ id, severity: "STUCK_ALREADY" }] });
});
