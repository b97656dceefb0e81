import { expect, test, vi } from "vitest";
import { refusal } from "../../support/api-client.ts";
import { aborted, gate, times } from "../../support/async.ts";
import { launch } from "../../support/runtime.ts";
import { asks, repliesIn, scripted, toolResults, withoutState } from "../../support/scripted-model.ts";

const counter = () => {
  let count = 0;
  return { effect: "read", run: () => ++count };
};

test("a spent budget waits, and a raised one goes on", async () => {
  const api = await launch({
    model: scripted(...times(3, () => asks("count")), "Done."),
    tools: { count: counter() },
    agent: { budget: { steps: 2 } },
  });
  const id = await api.start();
  expect(await api.until(id, "BUDGET")).toMatchObject({
    usage: { steps: 2 },
    stateBar: expect.stringContaining("steps 2/2"),
  });
  await expect(api.raise(id, { usd: 1 })).rejects.toMatchObject(refusal("BAD_USER_INPUT", "no price"));
  await api.raise(id, { steps: 4 });
  expect(await api.until(id, "COMPLETED")).toMatchObject({ usage: { steps: 4 } });
});

test("a spent cap withdraws its tool, and the task goes on", async () => {
  const model = scripted(asks("call"), asks("call", "call"), asks("call"), "Done.");
  const api = await launch({ model, tools: { call: counter() }, agent: { budget: { calls: { call: 2 } } } });
  const id = await api.start();
  expect((await api.until(id, "COMPLETED")).stateBar).toContain("call 2/2");
  expect((await api.calls(id)).map(({ status }) => status)).toEqual(["SUCCEEDED", "SUCCEEDED", "FAILED", "FAILED"]);
  expect(model.requests.map(({ tools }) => tools?.length)).toEqual([1, 1, undefined, undefined]);
});

test("a model that keeps repeating one call is stopped with the reason, and can be told to move on", async () => {
  const model = scripted((request) => (JSON.stringify(request).includes("Give up.") ? "Gave up." : asks("look")));
  const api = await launch({ model, tools: { look: { effect: "read", run: () => "nothing" } } });
  const id = await api.start();
  expect(await api.until(id, "PAUSED")).toMatchObject({
    usage: { steps: 5 },
    error: expect.stringContaining("repeated the same call to look"),
  });
  await api.send(id, "Give up.");
  await api.resume(id);
  expect((await api.until(id, "COMPLETED")).reply).toBe("Gave up.");
});

test("a pause lets the call in flight finish, and starts nothing more", async () => {
  const slow = gate();
  const model = scripted(asks("slow"), "Done.");
  const api = await launch({ model, tools: { slow: { run: () => slow.opened } } });
  const id = await api.start();
  await api.untilCall(id, "RUNNING");
  expect((await api.pause(id)).status).toBe("PAUSED");
  slow.open("finished");
  await api.clock.advance(60_000);
  expect((await api.eventTypes(id)).slice(-2)).toEqual(["ToolCallSucceeded", "TaskReleased"]);
  expect(model.requests).toHaveLength(1);
  await api.resume(id);
  await api.until(id, "COMPLETED");
});

test("a cancel through another server aborts the model call and the tools", async () => {
  const signals = [];
  const hang = (_input, { signal }) => signals.push(signal) && aborted(signal);
  const model = scripted((request, options) =>
    request.messages[1].content.startsWith("think") ? hang(request, options) : asks("look", "pay"),
  );
  const parts = { model, tools: { look: { effect: "read", run: hang }, pay: { run: hang } } };
  const api = await launch(parts);
  const ids = [await api.start({ goal: "think" }), await api.start({ goal: "act" })];
  await api.settled();
  expect(signals.map((signal) => signal.aborted)).toEqual([false, false, false]);
  const other = await launch(parts, api.stores);
  for (const id of ids) expect((await other.cancel(id)).status).toBe("CANCELLED");
  await api.settled();
  expect(signals.map((signal) => signal.aborted)).toEqual([true, true, true]);
  expect((await api.calls(ids[1])).map(({ status }) => status)).toEqual(["CANCELLED", "IN_DOUBT"]);
});

test("a conversation waits after each reply, takes a keyed message once, and completes when closed", async () => {
  const api = await launch({ model: scripted((request) => `reply ${repliesIn(request) + 1}`) });
  const id = await api.start({ goal: "Hello.", conversation: true });
  await api.until(id, "INPUT");
  await Promise.all(times(5, () => api.send(id, "More.", "key")));
  await expect(api.send(id, "Other.", "key")).rejects.toMatchObject(refusal("CONFLICT"));
  await api.until(id, "INPUT");
  expect(await api.close(id)).toMatchObject({ status: "COMPLETED", reply: "reply 2" });
  expect((await api.messages(id)).map(({ role, text }) => `${role} ${text}`)).toEqual([
    "USER Hello.",
    "AGENT reply 1",
    "USER More.",
    "AGENT reply 2",
  ]);
  await expect(api.close(await api.start())).rejects.toMatchObject(refusal("CONFLICT", "not a conversation"));
});

test("a conversation that stays idle is closed", async () => {
  const api = await launch({ model: scripted("Hello."), agent: { idleTimeout: "30m" } });
  const id = await api.start({ conversation: true });
  await api.until(id, "INPUT");
  await api.clock.jump(29 * 60_000);
  expect((await api.task(id)).waitingFor).toEqual(["INPUT"]);
  await api.clock.advance(61_000);
  expect((await api.task(id)).status).toBe("COMPLETED");
  expect((await api.events(id)).at(-2)).toMatchObject({ type: "ConversationClosed", data: { cause: "idle" } });
});

test("a message sent before the task waits for one is not lost", async () => {
  const first = gate();
  const model = scripted(() => first.opened, "Second.");
  const api = await launch({ model });
  const id = await api.start({ conversation: true });
  await api.settled();
  expect(model.requests).toHaveLength(1);
  await api.send(id, "One.");
  await api.send(id, "Two.");
  first.open("First.");
  expect((await api.until(id, "INPUT")).reply).toBe("Second.");
  expect(withoutState(model.requests[1].messages.at(-1).content)).toBe("One.\n\nTwo.");
});

test("a message sent while a tool runs reaches a strict server, and no call is parted from its result", async () => {
  const slow = gate();
  const model = scripted(asks("slow", "denied"), "Done.");
  const api = await launch({
    model,
    tools: { slow: { run: () => slow.opened }, denied: { approval: true, run: vi.fn() } },
  });
  const id = await api.start();
  await api.deny((await api.untilCall(id, "AWAITING_APPROVAL")).id);
  await api.send(id, "Hurry.");
  slow.open("slow");
  await api.until(id, "COMPLETED");
  expect(toolResults(model.requests[1])).toEqual([
    "slow",
    "Error: An approver denied the call.\n\n<perdure:user_message>\nHurry.\n</perdure:user_message>",
  ]);
});
