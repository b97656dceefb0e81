// Each case makes a plan, then really deploys, and takes every task as far as it goes. A task counts as affected if it
// then has another history than in a run of the same scene with no deploy.
import { expect, test } from "vitest";
import { z } from "../../../src/index.ts";
import { planOn } from "../../support/deploy-plan.ts";
import { launch } from "../../support/runtime.ts";
import { asks, scripted } from "../../support/scripted-model.ts";

const ASKS = ["ask_person", { question: "Go on?" }];
const models = {
  refunds: scripted(asks(["refund", { order: "1" }]), "Refunded."),
  delegates: scripted(asks(["delegate", { agent: "clerk", goal: "Refund it." }]), "Delegated."),
  asks: scripted(asks(ASKS), "Done."),
};

function config({ refund = {}, review = "review", steps = ["charge", "ship"], check = "draft" } = {}) {
  const refunding = { instructions: "Refund.", tools: refund ? ["refund"] : [] };
  const stage = (name, more = {}) => ({ name, instructions: "Write.", ...more });
  const writing = { model: "asks", tools: ["ask_person"] };
  const order = async (flow) => {
    await flow.signal("go");
    for (const name of steps) await flow.step(name, () => name);
    await flow.signal("go");
  };
  const tool = { input: z.object({ order: z.string() }), approval: true, run: () => "ok", ...refund };
  return {
    model: scripted("Hello."),
    models,
    tools: refund ? { refund: tool } : {},
    agent: { tools: [] },
    agents: {
      clerk: { ...refunding, model: "refunds" },
      desk: refunding,
      manager: { instructions: "Delegate.", model: "delegates", delegates: ["clerk"] },
      writer: { ...writing, stages: [stage("draft", { next: () => review }), stage(review)] },
      // Its routed stage never leads to the one that is renamed.
      author: { ...writing, stages: [stage("draft", { next: () => "send" }), stage("send"), stage(review)] },
      editor: { ...writing, stages: [stage(check, { verify: { checks: { any: () => true } } })] },
      typist: { ...writing, stages: [stage("draft"), stage(review)] },
    },
    workflows: { order: { run: order } },
  };
}

const rest = (api) => api.clock.advance(3000).then(api.settled);

/** Does once what the task waits for. */
async function attend(api, id) {
  const { waitingFor, question } = await api.task(id);
  for (const call of await api.calls(id))
    if (call.status === "AWAITING_APPROVAL") await api.approve(call.id, { version: call.version });
  if (waitingFor.includes("SIGNAL")) await api.signal(id, "go");
  if (waitingFor.includes("INPUT")) await api.send(id, "Yes.").then(() => question ?? api.close(id));
}

async function scene() {
  const api = await launch(config());
  const ids = {};
  for (const [name, agent, conversation] of [
    ["awaits approval", "clerk"],
    ["has ended", "clerk"],
    ["chats with the tool", "desk", true],
    ["chats without it", "agent", true],
    ["parent", "manager"],
    ["before the routed stage's end", "writer"],
    ["after the routed stage", "writer"],
    ["routed elsewhere", "author"],
    ["in a checked stage", "editor"],
    ["in plain stages", "typist"],
    ["before the steps", "order"],
    ["after the steps", "order"],
  ])
    ids[name] = await api.start({ agent, conversation });
  await rest(api);
  for (const name of ["has ended", "after the routed stage", "after the steps"]) await attend(api, ids[name]);
  await rest(api);
  ids.child = (await api.children(ids.parent))[0].id;
  return { api, ids };
}

const ROUTINE = ["TaskClaimed", "TaskReleased", "WorkflowReplayed", "WorkflowSuspended"];

async function outcomes({ api, ids }) {
  for (let round = 0; round < 4; round++) {
    for (const id of Object.values(ids)) await attend(api, id);
    await rest(api);
  }
  const outcomeOf = async (id) => ({
    status: (await api.task(id)).status,
    history: (await api.eventTypes(id)).filter((type) => !ROUTINE.includes(type)).join(),
  });
  return Promise.all(Object.entries(ids).map(async ([name, id]) => ({ name, ...(await outcomeOf(id)) })));
}

let withNoDeploy = null;

const WITH_TOOL = ["awaits approval", "chats with the tool", "child"];
const withCurrency = z.object({ order: z.string(), currency: z.string().default("EUR") });

test.each([
  ["no change", {}, [], [], 0],
  ["a removed tool", { refund: null }, [...WITH_TOOL, "parent"], [], 2],
  ["an input that refuses a call", { refund: { input: z.object({ id: z.number() }) } }, [], WITH_TOOL, 2],
  ["an input that adds a default", { refund: { input: withCurrency } }, [], WITH_TOOL, 2],
  ["a renamed stage that another leads to", { review: "proofread" }, ["before the routed stage's end"], [], 0],
  ["a renamed stage with a check", { check: "edit" }, ["in a checked stage"], [], 0],
  ["a reordered workflow", { steps: ["ship", "charge"] }, ["after the steps"], [], 0],
])("for %s, the plan names exactly the tasks that the deploy affects", async (_, change, stuck, changed, approvals) => {
  withNoDeploy ??= await outcomes(await scene());
  expect(withNoDeploy.filter(({ status }) => status !== "COMPLETED")).toEqual([]);
  const { api, ids } = await scene();
  const head = await api.settled();
  const plan = await planOn(api, config(change));
  expect(await api.settled()).toBe(head);

  await api.reload(config(change));
  const after = await outcomes({ api, ids });
  const affected = after.filter(({ history }, index) => history !== withNoDeploy[index].history);
  const namesOf = (tasks) =>
    tasks.map(({ id, name }) => name ?? Object.keys(ids).find((key) => ids[key] === id)).sort();
  const planned = (severity) => namesOf(plan.tasks.filter((task) => task.severity === severity));
  expect(namesOf(plan.tasks)).toEqual(namesOf(affected));
  expect(planned("STUCK")).toEqual(namesOf(after.filter(({ status }) => status !== "COMPLETED")));
  expect([planned("STUCK"), planned("CHANGED")]).toEqual([stuck.toSorted(), changed.toSorted()]);
  expect(plan).toMatchObject({ openTasks: 12, replayedWorkflows: 2, stuckTasks: stuck.length });
  expect(plan.tasks.flatMap(({ impacts }) => impacts).filter(({ call }) => call?.awaitsApproval)).toHaveLength(
    approvals,
  );
});
