import { expect, test } from "vitest";
import { z } from "zod";
import { launch } from "../../support/runtime.ts";
import { scripted } from "../../support/scripted-model.ts";
import { released, replayOf, resultOf, startFlow, withWorkflow } from "../../support/workflows.ts";

function shop(run, ran, pay = {}) {
  const tool = (name, more) => ({ description: name, input: z.looseObject({}), run: () => ran.push(name), ...more });
  return withWorkflow(run, { tools: { pay: tool("pay", { approval: true, ...pay }), mail: tool("mail") } });
}

const step = (flow, name, ran) => flow.step(name, () => ran.push(name));

const original = (ran) => async (flow) => {
  await step(flow, "check", ran);
  await step(flow, "price", ran);
  await flow.tool("pay", { amount: 5 });
  return "paid";
};

async function waitingForApproval(ran) {
  const api = await launch(shop(original(ran), ran));
  const id = await startFlow(api);
  const call = await api.untilCall(id, "AWAITING_APPROVAL");
  await released(api, id);
  return { api, id, call };
}

const inTurn =
  (...names) =>
  (ran) =>
  async (flow) => {
    for (const name of names) await (typeof name === "string" ? step(flow, name, ran) : name(flow));
  };
const pay = (amount) => (flow) => flow.tool("pay", { amount });

test.each([
  ["renamed", inTurn("check", "cost", pay(5)), 'the step "price", but the code asks for the step "cost"'],
  ["reordered", inTurn("price", "check", pay(5)), 'the step "check", but the code asks for the step "price"'],
  [
    "added",
    inTurn("check", "price", "score", pay(5)),
    'the call pay {"amount":5}, but the code asks for the step "score"',
  ],
  ["removed", inTurn("check", pay(5)), 'the step "price", but the code asks for the call pay'],
  [
    "given other arguments",
    inTurn("check", "price", pay(50)),
    'the call pay {"amount":5}, but the code asks for the call pay {"amount":50}',
  ],
  ["cut short", inTurn("check", "price"), "but the code returns null"],
  [
    "broken",
    inTurn("check", () => Promise.reject(new Error("A bug."))),
    'the step "price", but the code throws "A bug."',
  ],
])(
  "a step that is %s pauses the task, and not even an approved call runs until the code matches",
  async (_how, changed, words) => {
    const ran = [];
    const { api, id, call } = await waitingForApproval(ran);
    await api.reload(shop(changed(ran), ran));
    const [{ differences }] = (await replayOf(api, id)).changes;
    await api.approve(call.id);
    expect((await api.until(id, "PAUSED")).error).toContain(words);
    expect(differences).toMatchObject([
      { a: expect.stringContaining("The log has the"), b: expect.stringContaining("The code") },
    ]);
    await api.resume(id);
    await api.until(id, "PAUSED");
    expect(ran).toEqual(["check", "price"]);

    await api.reload(shop(original(ran), ran));
    await api.resume(id);
    expect(await resultOf(api, id)).toBe("paid");
    expect(ran).toEqual(["check", "price", "pay"]);
  },
);

test("flow.changed sends an old run down the old path and a new one down the new, on every replay", async () => {
  const ran = [];
  const { api, id: old, call } = await waitingForApproval(ran);
  const changed = async (flow) => {
    await step(flow, "check", ran);
    const scores = flow.changed("score");
    if (scores) await step(flow, "score", ran);
    await step(flow, "price", ran);
    await flow.tool("pay", { amount: 5 });
    const mails = flow.changed("mail");
    await flow.sleep("1d");
    return { scores, mails, again: flow.changed("score") };
  };
  await api.reload(shop(changed, ran));
  const fresh = await startFlow(api);
  await api.approve((await api.untilCall(fresh, "AWAITING_APPROVAL")).id);
  await api.approve(call.id);
  expect(await resultOf(api, old)).toEqual({ scores: false, mails: true, again: false });
  expect(await resultOf(api, fresh)).toEqual({ scores: true, mails: true, again: true });
  expect([(await replayOf(api, old)).changed, (await replayOf(api, fresh)).changed]).toEqual([0, 0]);
});

test("an open task takes the new code's tools and version, but no laxer rule", async () => {
  const ran = [];
  const first = (flow) => flow.signal("go");
  const api = await launch({ ...shop(first, ran), workflows: { flow: { tools: ["pay"], run: first } } });
  const id = await startFlow(api);
  await released(api, id);
  const before = await api.fields(id, "agentVersion");
  await api.reload(
    shop(
      (flow) =>
        first(flow)
          .then(() => flow.tool("mail"))
          .then(() => flow.tool("pay")),
      ran,
      { approval: false },
    ),
  );
  await api.signal(id, "go");
  await api.untilCall(id, "AWAITING_APPROVAL");
  expect(ran).toEqual(["mail"]);
  expect(await api.fields(id, "agentVersion")).not.toEqual(before);
});

test("a task whose workflow has left the config stays queued, and says so", async () => {
  const { api, id, call } = await waitingForApproval([]);
  await api.reload({ model: scripted("Done.") });
  await api.approve(call.id);
  expect(await api.until(id, "QUEUED")).toMatchObject({ error: expect.stringContaining("needs workflow flow") });
  expect((await replayOf(api, id)).changed).toBe(1);
});

test("a replay of a finished run says if the code now returns something else", async () => {
  const api = await launch(withWorkflow(() => 1));
  const id = await startFlow(api);
  await resultOf(api, id);
  await api.reload(withWorkflow(() => 2));
  expect((await replayOf(api, id)).changes[0].differences).toEqual([
    { a: "The log has the result 1.", b: "The code returns 2." },
  ]);
});
