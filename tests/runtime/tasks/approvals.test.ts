import { expect, test, vi } from "vitest";
import { refusal } from "../../support/api-client.ts";
import { launch } from "../../support/runtime.ts";
import { awaitingOn, REFUND } from "../../support/scenes/approvals.ts";
import { asks, scripted } from "../../support/scripted-model.ts";

const DAY_MS = 86_400_000;

const awaiting = awaitingOn(launch);

test("answers to parallel calls each reach their own call", async () => {
  const { api, id, run, calls, told } = await awaiting(true, {
    first: asks(REFUND, ["refund", { order: "2", amount: 7 }]),
  });
  await api.approve(calls[1].id);
  await api.untilCall(id, "SUCCEEDED");
  await api.deny(calls[0].id, "Too much.");
  await api.until(id, "COMPLETED");
  expect(told()).toEqual(["Error: An approver denied the call: Too much.", "refunded 7"]);
  expect(run).toHaveBeenCalledTimes(1);
  expect((await api.calls(id))[0]).toMatchObject({
    status: "DENIED",
    approvals: [{ approved: false, comment: "Too much." }],
  });
});

test("edited arguments are validated and judged again, and the model is told of them", async () => {
  const { api, id, run, call, told } = await awaiting(({ amount }) => ({ approvers: amount > 100 ? 2 : 1 }));
  await expect(api.approve(call, { arguments: { order: "1182", amount: -1 } })).rejects.toMatchObject(
    refusal("BAD_USER_INPUT", "amount"),
  );
  const edited = await api.approve(call, { arguments: { order: "9", amount: 500 } });
  expect(edited).toMatchObject({
    status: "AWAITING_APPROVAL",
    version: 2,
    arguments: { amount: 500 },
    auditFields: { order: "9" },
  });
  await expect(api.as("second").approve(call)).rejects.toMatchObject(refusal("CONFLICT", "version 2"));
  expect(await api.as("second").approve(call, { version: 2, arguments: { amount: 500, order: "9" } })).toMatchObject({
    version: 2,
  });
  await api.until(id, "COMPLETED");
  expect(run.mock.calls.map(([input]) => input)).toEqual([{ order: "9", amount: 500 }]);
  expect(told()).toEqual(['An approver changed the arguments to {"order":"9","amount":500}\nrefunded 500']);
});

test("an approval that nobody gives expires, and the task goes on", async () => {
  const run = vi.fn();
  const api = await launch({
    model: scripted(asks("pay"), "Done."),
    tools: { pay: { approval: { expiresIn: "1d" }, run } },
  });
  const id = await api.start();
  await api.until(id, "APPROVAL");
  await api.clock.jump(DAY_MS - 1000);
  expect((await api.task(id)).waitingFor).toEqual(["APPROVAL"]);
  await api.until(id, "COMPLETED");
  const [call] = await api.calls(id);
  expect(call).toMatchObject({ status: "DENIED", error: expect.stringContaining("expired") });
  await expect(api.approve(call.id)).rejects.toMatchObject(refusal("CONFLICT", "DENIED"));
  expect(run).not.toHaveBeenCalled();
});

test("an expiry past the reach of a timer does not fire early", async () => {
  const { api, id, call } = await awaiting({ expiresIn: "365d" });
  await api.until(await api.start(), "APPROVAL");
  await api.clock.jump(364 * DAY_MS);
  expect((await api.eventTypes(id)).at(-1)).toBe("TaskReleased");
  expect(await api.approve(call)).toMatchObject({ approvals: [{ approved: true }] });
});

test.each([
  ["throws", () => Promise.reject(new Error("no rules"))],
  ["forgets to return", () => {}],
])("an approval function that %s lets nothing run", async (_name, approval) => {
  const run = vi.fn();
  const api = await launch({ model: scripted(asks("pay"), "Done."), tools: { pay: { approval, run } } });
  const id = await api.start();
  expect(await api.untilCall(id, "FAILED")).toMatchObject({ error: expect.stringContaining("checking it failed") });
  expect(run).not.toHaveBeenCalled();
});

test("an approval given during a pause holds after a restart, and the tool runs once", async () => {
  const { api, id, run, call, parts } = await awaiting(true, { start: { context: { tenant: "acme" } } });
  await api.pause(id);
  await api.approve(call);
  await api.clock.advance(60_000);
  await api.stop();
  expect(run).not.toHaveBeenCalled();
  const restarted = await launch(parts, api.stores);
  await restarted.resume(id);
  await restarted.until(id, "COMPLETED");
  expect(run.mock.calls).toMatchObject([[{ amount: 50 }, { context: { tenant: "acme" } }]]);
});

test("a finished sibling does not run again when its step resumes", async () => {
  const email = vi.fn(() => "sent");
  const parts = {
    model: scripted(asks("ask", "email"), "Done."),
    tools: { ask: { approval: true, run: () => "yes" }, email: { run: email } },
  };
  const api = await launch(parts);
  const id = await api.start();
  await api.until(id, "APPROVAL");
  await api.stop();
  const restarted = await launch(parts, api.stores);
  await restarted.approve((await restarted.calls(id))[0].id);
  await restarted.until(id, "COMPLETED");
  expect(email).toHaveBeenCalledTimes(1);
});
