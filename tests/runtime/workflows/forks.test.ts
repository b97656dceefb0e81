import { expect, test } from "vitest";
import { z } from "zod";
import { refusal } from "../../support/api-client.ts";
import { launch } from "../../support/runtime.ts";
import { forkOf, released, resultOf, startFlow, withWorkflow } from "../../support/workflows.ts";

async function finishedParent() {
  const ran = [];
  const run = async (flow, { limit }) => {
    const price = await flow.step("price", () => ran.push("price") && 40);
    const first = await Promise.race([flow.sleep("2d").then(() => "late"), flow.signal("go")]);
    const refusal = await flow.tool("refund").catch(({ reason }) => reason);
    await flow.tool("pay", { amount: Math.min(price, limit), at: flow.now(), lot: flow.random() });
    return { price, first, refusal };
  };
  const tool = (name, more) => ({
    description: name,
    input: z.looseObject({}),
    run: ({ amount }) => ran.push(`${name} ${amount}`),
    ...more,
  });
  const api = await launch(
    withWorkflow(run, { tools: { pay: tool("pay"), refund: tool("refund", { approval: true }) } }),
  );
  const taskId = await startFlow(api, { limit: 100 });
  await released(api, taskId);
  await api.signal(taskId, "go", "early");
  await api.deny((await api.untilCall(taskId, "AWAITING_APPROVAL")).id);
  const result = await resultOf(api, taskId);
  const events = await api.events(taskId);
  ran.length = 0;
  return { api, taskId, ran, result, events };
}

const compare = async (api, a, b) =>
  (
    await api.query(
      "query ($a: ID!, $b: ID!) { compareTasks(a: $a, b: $b) { identical firstDifferentStep promptDifferences { path } } }",
      { a, b },
    )
  ).compareTasks;

test("a recorded fork from any revision runs nothing, and ends as its parent did", async () => {
  const { api, taskId, ran, result, events } = await finishedParent();
  expect(result).toEqual({ price: 40, first: "early", refusal: "denied" });
  for (const { revision: atRevision } of events) {
    const fork = await forkOf(api, { taskId, atRevision });
    expect(await resultOf(api, fork), `from ${atRevision}`).toEqual(result);
    expect((await compare(api, taskId, fork)).identical, `from ${atRevision}`).toBe(true);
  }
  const second = await forkOf(api, {
    taskId: await forkOf(api, { taskId }).then((id) => resultOf(api, id).then(() => id)),
  });
  expect(await resultOf(api, second)).toEqual(result);
  expect(ran).toEqual([]);
});

test("a fork with another input or another step result diverges if it is recorded, and goes on if it is simulated", async () => {
  const { api, taskId, ran, events } = await finishedParent();
  const cheaper = await forkOf(api, { taskId, message: '{"limit":30}' });
  expect((await api.until(cheaper, "FAILED")).error).toContain('no result for the call pay {"amount":30');

  const atRevision = events.find(({ type }) => type === "StepRecorded").revision;
  const edited = await forkOf(api, { taskId, atRevision, result: 7, tools: "SIMULATED" });
  expect(await resultOf(api, edited)).toMatchObject({ price: 7 });
  expect(await compare(api, taskId, edited)).toMatchObject({ firstDifferentStep: 1 });
  expect(ran).toEqual([]);
});

test("a live fork keeps what it inherits, and asks for its approvals afresh", async () => {
  const { api, taskId, ran, events } = await finishedParent();
  const atRevision = events.findLast(({ type }) => type === "TaskReleased").revision;
  const fork = await forkOf(api, { taskId, atRevision, tools: "LIVE" });
  await api.approve((await api.untilCall(fork, "AWAITING_APPROVAL")).id);
  await resultOf(api, fork);
  expect(ran).toEqual(["refund undefined", "pay 40"]);
});

test("a dry run runs only the steps that say they change nothing, and cannot loop for ever", async () => {
  const ran = [];
  const run = async (flow, { loops }) => {
    await flow.step("look", () => ran.push("look"), { effect: "read" });
    while (loops) await flow.sleep("1d");
    await flow.step("write", () => ran.push("write"));
  };
  const api = await launch(withWorkflow(run));
  const errorOf = async (input) => {
    const query = 'mutation ($input: JSON) { rehearseTask(input: { agent: "flow", input: $input }) { id } }';
    return (await api.until((await api.query(query, { input })).rehearseTask.id, "FAILED")).error;
  };
  expect(await errorOf({})).toContain('the step "write" was not run');
  expect(await errorOf({ loops: true })).toContain("at most 1000 steps");
  expect(ran).toEqual(["look", "look"]);
});

test("a fork cannot give a workflow instructions, or make an agent of it", async () => {
  const api = await launch(withWorkflow(() => 1, { agents: { agent: { instructions: "Work." } } }));
  const taskId = await startFlow(api);
  await expect(forkOf(api, { taskId, instructions: "Be brief." })).rejects.toMatchObject(
    refusal("BAD_USER_INPUT", "no instructions"),
  );
  await expect(forkOf(api, { taskId, agent: "agent" })).rejects.toMatchObject(
    refusal("BAD_USER_INPUT", "into an agent"),
  );
});
