import { expect, test } from "vitest";
import { refusal } from "../../support/api-client.ts";
import { gate, times } from "../../support/async.ts";
import { launch, runTurns } from "../../support/runtime.ts";
import { asks, scripted, toolResults, withoutState } from "../../support/scripted-model.ts";

const hand = (goal, agent = "helper") => ["delegate", { agent, goal }];
const echo = (request) => toolResults(request).join(" | ");
const goalIn = (request) => withoutState(request.messages[1].content);

function team(boss, helper, { agent = {}, helper: settings = {}, ...more } = {}) {
  return {
    model: boss,
    models: { helper },
    agent: { tools: [], delegates: ["helper"], ...agent },
    agents: { helper: { instructions: "Help.", model: "helper", ...settings } },
    ...more,
  };
}

test("children run in parallel under the parent's subject and context, share its budget, and give it their answers", async () => {
  const seen = [];
  const both = gate();
  const look = {
    effect: "read",
    run: (_input, given) => (seen.push(given) === 2 ? both.open("ok") : undefined) ?? both.opened,
  };
  const helper = scripted(asks("look"), (request) => (goalIn(request) === "a" ? '{"n": 1}' : "No."));
  const api = await launch(
    team(scripted(asks(hand("a"), hand("b"), hand("c", "agent")), echo), helper, {
      tools: { look },
      agent: { budget: { steps: 21, tokens: 4110 } },
      helper: { tools: ["look"], result: { type: "object" }, verify: { attempts: 1 } },
    }),
  );
  const id = await api.start({ subject: "customer-1", context: { tier: "gold" } });
  const task = await api.until(id, "COMPLETED");
  expect(task.reply).toMatch(
    /^\{"n":1\} \| Error: The helper task failed: .*not JSON\. \| Error: "agent" cannot take the work/,
  );
  expect(task.usage).toMatchObject({ steps: 6, totalTokens: 660 });
  expect(seen).toMatchObject(times(2, () => ({ subject: "customer-1", context: { tier: "gold" } })));
  const children = await api.children(id);
  expect(children.map(({ budget }) => budget)).toEqual(times(2, () => ({ steps: 5, tokens: 1000 })));
  expect(await api.fields(children[0].id, "parent { id } events(first: 1) { nodes { correlationId } }")).toEqual({
    parent: { id },
    events: { nodes: [{ correlationId: id }] },
  });
});

test("depth is limited, a parent waits without a worker, and a cancel reaches every descendant", async () => {
  const deeper = scripted(asks(hand("deeper")), asks(["sleep", { duration: "1d" }]));
  const api = await launch(
    team(deeper, deeper, {
      agent: { maxDepth: 2 },
      helper: { delegates: ["helper"], tools: ["sleep"] },
      worker: { concurrency: 1 },
    }),
  );
  const id = await api.start();
  const tasks = () => Promise.all([...api.stores.taskIds].map((each) => api.task(each)));
  await api.settled();
  expect((await tasks()).map(({ waitingFor }) => waitingFor.join())).toEqual(["CHILDREN", "CHILDREN", "TIMER"]);
  expect((await api.calls((await tasks())[2].id))[0].error).toContain("only 2 deep");
  await api.cancel(id);
  await api.settled();
  expect((await tasks()).map(({ status }) => status)).toEqual(times(3, () => "CANCELLED"));
  expect((await api.task(id)).usage.steps).toBe(4);
});

test("the person who started the parent cannot approve what a child needs a second person for", async () => {
  const refund = { approval: { excludeStarter: true }, run: () => "refunded" };
  const api = await launch(
    team(scripted(asks(hand("refund")), echo), scripted(asks("refund"), echo), {
      tools: { refund },
      helper: { tools: ["refund"] },
    }),
  );
  const id = await api.start();
  await api.settled();
  expect(await api.children(id)).toHaveLength(1);
  const call = await api.untilCall((await api.children(id))[0].id, "AWAITING_APPROVAL");
  await expect(api.approve(call.id)).rejects.toMatchObject(refusal("FORBIDDEN", "starter"));
  await api.as("approver").approve(call.id);
  expect((await api.until(id, "COMPLETED")).reply).toBe("refunded");
});

test("too little budget to share is a known failure", async () => {
  const { results } = await runTurns([asks(hand("a", "agent"))], {
    agent: { delegates: ["agent"], budget: { steps: 2 } },
  });
  expect(results).toEqual(["Error: Too little of the budget is left to delegate: steps."]);
});
