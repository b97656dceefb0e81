import { expect, test, vi } from "vitest";
import { z } from "zod";
import { fork } from "../../support/forks.ts";
import { launch, waitingCalls } from "../../support/runtime.ts";
import { asks, completion, scripted } from "../../support/scripted-model.ts";

const REFUND = ["refund", { order: "1182", amount: 40 }];
const result = z.object({ ok: z.boolean() });

function shop(more = {}) {
  const input = z.object({ order: z.string(), amount: z.number(), id: z.string().default(() => crypto.randomUUID()) });
  return {
    refund: { input, run: vi.fn(() => "receipt R-77"), ...more },
    lookup: { effect: "read", run: () => "shipped on Monday" },
  };
}

/** A model that gives these replies in turn, whatever it is shown, and then the last. */
function inTurn(...turns) {
  const requests = [];
  const complete = (request) => completion(turns[Math.min(requests.push(request), turns.length) - 1]);
  return Object.defineProperty({ complete }, "requests", { value: requests });
}

const openingOf = (request) => request.messages[1].content;

test("a stage that starts again sees its calls and their results, and the same refund needs a person", async () => {
  const tools = shop();
  const model = inTurn(
    asks("lookup", REFUND),
    "no JSON",
    asks(["refund", { amount: 40, order: "1182" }], ["refund", { order: "9", amount: 40 }]),
    '{"ok":true}',
  );
  const stages = [{ name: "pay", instructions: "Pay.", result, verify: { attempts: 1 }, restarts: 2 }];
  const api = await launch({ model, tools, agent: { stages } });
  const id = await api.start({ subject: "ana" });
  await api.until(id, "APPROVAL");
  const [held] = await waitingCalls(api);
  expect(held).toMatchObject({ id: `${id}.3.0`, approversNeeded: 1, caution: expect.stringContaining(`${id}.1.1`) });
  expect(openingOf(model.requests[2])).toMatch(
    /Call 1\.1, refund \{.*"order":"1182".*succeeded: receipt R-77\nCall 1\.0, lookup \{\}, succeeded: shipped on Monday/,
  );

  await api.deny(held.id);
  await api.until(id, "COMPLETED");
  expect(tools.refund.run.mock.calls.map(([{ order }]) => order)).toEqual(["1182", "9"]);
  const { replayTask } = await api.query(`{ replayTask(id: "${id}") { changed } }`);
  expect(replayTask.changed).toBe(0);
});

test("a refund that one reply has twice is made once, and its copy needs a person", async () => {
  const tools = shop();
  const copy = ["refund", { amount: 40, order: "1182" }];
  const model = scripted(asks(REFUND, ["refund", { order: "9", amount: 40 }], copy), "Done.");
  const api = await launch({ model, tools });
  const id = await api.start();
  await api.until(id, "APPROVAL");
  expect(await waitingCalls(api)).toMatchObject([{ id: `${id}.1.2`, caution: expect.stringContaining(`${id}.1.0`) }]);
  await api.deny(`${id}.1.2`);
  await api.until(id, "COMPLETED");
  expect(tools.refund.run.mock.calls.map(([{ order }]) => order)).toEqual(["1182", "9"]);
});

test("a stage that is gone back to is told as well, and a person can let the call run again", async () => {
  const tools = shop();
  const model = inTurn(asks(REFUND), "Paid.", '{"ok":false}', asks(REFUND), "Paid.", '{"ok":true}');
  const stages = [
    { name: "pay", instructions: "Pay.", tools: ["refund"] },
    { name: "check", instructions: "Check.", tools: [], result, next: ({ ok }) => (ok ? undefined : "pay") },
  ];
  const api = await launch({ model, tools, agent: { stages } });
  const id = await api.start();
  const [held] = await waitingCalls(api);
  expect(model.requests.slice(2).map((request) => openingOf(request).includes("R-77"))).toEqual([false, true]);
  expect(tools.refund.run).toHaveBeenCalledTimes(1);
  await api.approve(held.id);
  await api.until(id, "COMPLETED");
  expect(tools.refund.run).toHaveBeenCalledTimes(2);
});

test("many long calls share the room that a stage has for them, and the prompt counts the rest", async () => {
  const tools = { ...shop(), page: { effect: "read", run: ({ n }) => `page ${n} ${"word ".repeat(60)}` } };
  const pages = (from) => asks(...[0, 1, 2, 3, 4].map((n) => ["page", { n: from + n }]));
  const stages = [{ name: "pay", instructions: "Pay.", steps: 13, restarts: 1 }];
  let step = 0;
  const requests = [];
  const complete = (request) => {
    if (request.messages[0].content.startsWith("You summarise")) return completion("Some pages were read.");
    requests.push(request);
    return completion(step++ === 0 ? asks(REFUND) : step <= 13 ? pages(step * 5) : "Done.");
  };
  const api = await launch({ model: { complete, contextTokens: 4000 }, tools, agent: { stages } });
  const id = await api.start();
  await api.until(id, "COMPLETED");
  const last = requests.at(-1);
  expect(openingOf(last)).toMatch(/Call 1\.0, refund .*R-77\nCall 13\.4, page.*\[Cut: .*earlier calls, 5\d of them/s);
  const { revision } = (await api.events(id)).findLast(({ type }) => type === "ModelRequested");
  expect((await api.request(id, revision)).messages).toEqual(last.messages);
});

test("a call whose result the model has before it may be repeated, until an answer fails verification", async () => {
  const tools = shop();
  const model = scripted(asks(REFUND), asks(REFUND), "no JSON", asks(REFUND), '{"ok":true}');
  const api = await launch({ model, tools, agent: { result } });
  const id = await api.start();
  expect(await waitingCalls(api)).toMatchObject([{ id: `${id}.4.0`, caution: expect.stringContaining(`${id}.2.0`) }]);
  expect(tools.refund.run).toHaveBeenCalledTimes(2);
});

test("a call that a summary has replaced is not repeated unasked", async () => {
  const tools = { ...shop(), page: { effect: "read", run: ({ n }) => `${n} ${"word ".repeat(300)}` } };
  let pages = 0;
  const complete = ({ messages }) => {
    if (messages[0].content.startsWith("You summarise")) return completion("Some pages were read.");
    const hasRefunded = JSON.stringify(messages).includes("R-77");
    return completion(hasRefunded ? asks(["page", { n: pages++ }]) : asks(REFUND));
  };
  const api = await launch({ model: { complete, contextTokens: 3000 }, tools });
  const id = await api.start();
  expect(await waitingCalls(api)).toMatchObject([{ caution: expect.stringContaining(`${id}.1.0`) }]);
  expect(tools.refund.run).toHaveBeenCalledTimes(1);
});

test("what a failed child did is told to its parent, and neither a new child nor the parent repeats it", async () => {
  const tools = shop();
  const hand = asks(["delegate", { agent: "clerk", goal: "Refund it." }]);
  const model = scripted(hand, hand, asks(REFUND), "Done.");
  const clerk = { instructions: "Refund.", model: "clerk", tools: ["refund"], result, verify: { attempts: 1 } };
  const api = await launch({
    model,
    models: { clerk: scripted(asks(REFUND), "no JSON") },
    tools,
    agent: { delegates: ["clerk"] },
    agents: { clerk },
  });
  const id = await api.start();
  const [ofChild] = await waitingCalls(api);
  const [first] = await api.children(id);
  expect(ofChild).toMatchObject({ task: { agent: "clerk" }, caution: expect.stringContaining(`${first.id}.1.0`) });
  expect(model.requests[1].messages.at(-1).content).toMatch(/task failed.*refund \{.*1182.* succeeded/s);
  await api.deny(ofChild.id);
  await api.until(id, "APPROVAL");
  expect(await waitingCalls(api)).toMatchObject([{ id: `${id}.3.0`, caution: expect.stringContaining(first.id) }]);
  expect(tools.refund.run).toHaveBeenCalledTimes(1);
});

test("a live fork does not repeat what its parent did later, unless that has been undone", async () => {
  const tools = shop({ compensate: () => "Taken back." });
  const api = await launch({ model: scripted(asks(REFUND), "Done."), tools });
  const id = await api.start();
  await api.until(id, "COMPLETED");
  const early = await fork(api, id, { tools: "LIVE", atRevision: 0 });
  expect(await waitingCalls(api)).toMatchObject([{ id: `${early}.1.0`, caution: expect.stringContaining(id) }]);
  expect(tools.refund.run).toHaveBeenCalledTimes(1);

  await api.compensate(id);
  await api.settled();
  expect(await api.eventTypes(id)).toContain("CompensationFinished");
  await api.until(await fork(api, id, { tools: "LIVE", atRevision: 0 }), "COMPLETED");
  expect(tools.refund.run).toHaveBeenCalledTimes(2);
});
