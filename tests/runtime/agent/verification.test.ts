import { expect, test, vi } from "vitest";
import { z } from "zod";
import { gate } from "../../support/async.ts";
import { launch } from "../../support/runtime.ts";
import { asks, repliesIn, scripted, withoutState } from "../../support/scripted-model.ts";

const lastText = (request) => withoutState(request.messages.at(-1).content);
const total = z.object({ total: z.number(), currency: z.string().default("USD") });

test("an answer that fails its schema or a check goes back to the model, and the one that passes is the result", async () => {
  const model = scripted(
    "About ten.",
    '{"total": "ten"}',
    '{"total": -1}',
    '{"total": 0}',
    'Here:\n```json\n{"total": 10}\n```',
  );
  const checks = {
    positive: ({ total: sum }) => sum >= 0 || "The total is negative.",
    forgetful: ({ total: sum }) => (sum > 0 ? true : undefined),
  };
  const api = await launch({ model, agent: { result: total, verify: { checks, attempts: 5 } } });
  const id = await api.start({ subject: "customer-1" });
  await api.until(id, "COMPLETED");
  expect(await api.as("user").fields(id, "result")).toEqual({ result: { total: 10, currency: "USD" } });
  expect(model.requests[0].messages[0].content).toContain('"required":["total"]');
  expect(model.requests.slice(1).map(lastText)).toEqual(
    [
      "(schema): The reply is not JSON.",
      "(schema): total:",
      "(check positive): The total is negative.",
      "(check forgetful): The check did not pass.",
    ].map((text) => expect.stringContaining(text)),
  );
  expect((await api.checkpoints(id)).at(-1).label).toBe("Verification passed");
});

test("verification is tried a bounded number of times, and a check that hangs counts as failed", async () => {
  const model = scripted("Done.");
  const api = await launch({
    model,
    agent: { verify: { checks: { slow: () => gate().opened }, attempts: 2, timeout: "5s" } },
  });
  expect(await api.until(await api.start(), "FAILED")).toMatchObject({
    result: null,
    error: expect.stringContaining("check slow"),
  });
  expect(model.requests).toHaveLength(2);
});

test("a message that comes while an answer is checked is answered before the task completes", async () => {
  const [checking, checked] = [gate(), gate()];
  const check = () => checking.open() ?? checked.opened;
  const api = await launch({
    model: scripted('{"total": 1}', '{"total": 2}'),
    agent: { result: total, verify: { checks: { check } } },
  });
  const id = await api.start();
  await checking.opened;
  await api.send(id, "One more.");
  checked.open(true);
  expect((await api.until(id, "COMPLETED")).result.total).toBe(2);
});

test("a reviewer is a child task whose refusal goes back to the model, and who waits for the parent's budget", async () => {
  const model = scripted("First draft.", "Second draft.");
  const critic = scripted((request) =>
    JSON.stringify({ approved: request.messages[1].content.includes("Second"), feedback: "Too short." }),
  );
  const api = await launch({
    model,
    models: { critic },
    agent: { verify: { reviewer: "critic" }, budget: { steps: 3 } },
    agents: { critic: { instructions: "Be strict.", model: "critic" } },
  });
  const id = await api.start();
  await api.until(id, "BUDGET");
  await api.raise(id, { steps: 4 });
  expect((await api.until(id, "COMPLETED")).usage.steps).toBe(4);
  expect(lastText(model.requests[1])).toContain("(reviewer): Too short.");
  expect((await api.children(id)).map(({ result }) => result.approved)).toEqual([false, true]);
});

test("a replay finds a reviewer's requests changed only if its agent has changed", async () => {
  const partsWith = (instructions) => ({
    model: scripted("A draft."),
    models: { critic: scripted('{"approved": true, "feedback": ""}') },
    agent: { verify: { reviewer: "critic" } },
    agents: { critic: { instructions, model: "critic" } },
  });
  const api = await launch(partsWith("Be strict."));
  const { id } = await api.until(await api.start(), "COMPLETED");
  const [review] = await api.children(id);
  const replay = async () => (await api.query(`{ replayTask(id: "${review.id}") { requests changed } }`)).replayTask;
  expect(await replay()).toEqual({ requests: 1, changed: 0 });
  await api.reload(partsWith("Be kind."));
  expect(await replay()).toEqual({ requests: 1, changed: 1 });
});

const stageOfRequest = ({ messages }) => /Stage (\w+)\./.exec(messages[0].content)[1];
const STAGES = "stages { nodes { name attempt status input output error } }";

test("each stage has its own instructions, tools and result, and one that fails restarts alone", async () => {
  const gather = vi.fn(() => "3 and 4");
  const model = scripted((request) => {
    if (stageOfRequest(request) === "gather") return repliesIn(request) === 0 ? asks("gather") : '{"numbers": [3, 4]}';
    return request.messages[1].content.includes("Attempt 1") ? '{"total": 7}' : asks("gather");
  });
  const stages = [
    { name: "gather", instructions: "Stage gather.", result: z.object({ numbers: z.array(z.number()) }) },
    { name: "add", instructions: "Stage add.", tools: [], steps: 2 },
  ];
  const api = await launch({
    model,
    tools: { gather: { approval: true, run: gather } },
    agent: { stages, result: total },
  });
  const id = await api.start();
  const call = await api.untilCall(id, "AWAITING_APPROVAL");
  await api.send(id, "Use dollars.");
  await api.approve(call.id);
  expect((await api.until(id, "COMPLETED")).result).toEqual({ total: 7, currency: "USD" });
  expect(gather).toHaveBeenCalledOnce();

  const input = { gather: { numbers: [3, 4] } };
  expect((await api.fields(id, STAGES)).stages.nodes).toEqual([
    { name: "gather", attempt: 1, status: "COMPLETED", input: {}, output: input.gather, error: null },
    {
      name: "add",
      attempt: 1,
      status: "FAILED",
      input,
      output: null,
      error: expect.stringContaining("within its 2 steps"),
    },
    { name: "add", attempt: 2, status: "COMPLETED", input, output: { total: 7, currency: "USD" }, error: null },
  ]);
  const { edges } = (await api.fields(id, "stages(first: 2) { edges { cursor } }")).stages;
  const whole = (await api.fields(id, STAGES)).stages.nodes;
  for (const [n, { cursor }] of edges.entries()) {
    const later = await api.fields(id, STAGES.replace("stages", `stages(after: "${cursor}")`));
    expect(later.stages.nodes).toEqual(whole.slice(n + 1));
  }
  const last = model.requests.at(-1);
  expect([last.tools, last.messages.length]).toEqual([undefined, 2]);
  expect(last.messages[1].content).toMatch(
    /^Do the work.\n\nUse dollars.\n\n.*\{"numbers":\[3,4\]\}.*Stage: add, attempt 2/s,
  );
  const requested = (await api.events(id)).filter(({ type }) => type === "ModelRequested");
  expect(await Promise.all(requested.map(({ revision }) => api.request(id, revision)))).toEqual(model.requests);
});

test("code picks the next stage, and a stage that has used its restarts fails the task", async () => {
  const model = scripted((request) => stageOfRequest(request));
  const stage = (name, more = {}) => ({ name, instructions: `Stage ${name}.`, ...more });
  const stages = [
    stage("triage", { next: (output) => output === "triage" && "reply" }),
    stage("refund"),
    stage("reply", { result: total, restarts: 1, verify: { attempts: 1 } }),
  ];
  const api = await launch({ model, agent: { instructions: undefined, stages } });
  expect((await api.until(await api.start(), "FAILED")).error).toMatch(
    /^Attempt 2 at the stage "reply" failed.*not JSON/,
  );
  expect(model.requests.map(stageOfRequest)).toEqual(["triage", "reply", "reply"]);
});
