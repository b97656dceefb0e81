import { expect, test, vi } from "vitest";
import { z } from "../../../src/index.ts";
import { refusal } from "../../support/api-client.ts";
import { launch } from "../../support/app.ts";
import { times } from "../../support/async.ts";
import { asks, scripted, toolResults } from "../../support/scripted-model.ts";

const REFUND = ["refund", { order: "1182", amount: 50 }];

/** A task that waits for the approval of its refund. */
async function awaiting(approval, { first = asks(REFUND), start = {}, starter = "admin" } = {}) {
  const run = vi.fn((input) => `refunded ${input.amount}`);
  const input = z.object({ order: z.string(), amount: z.number().positive() });
  const parts = {
    model: scripted(first, "Done."),
    tools: { refund: { input, approval, auditFields: ["order"], run } },
  };
  const api = await launch(parts);
  const id = await api.as(starter).start(start);
  await api.until(id, "APPROVAL");
  const calls = await api.calls(id);
  return { api, id, run, parts, calls, call: calls[0].id, told: () => toolResults(parts.model.requests.at(-1)) };
}

test("twenty simultaneous approvals, through two servers, run the tool once", async () => {
  const { api, id, run, call, parts } = await awaiting(true);
  const servers = [api, await launch(parts, api.stores)];
  const asPerson = (n) => servers[n % 2].as("relay", { "Perdure-On-Behalf-Of": `person-${n}` });
  const outcomes = await Promise.allSettled(times(20, (n) => asPerson(n).approve(call)));
  await api.until(id, "COMPLETED");
  expect(run).toHaveBeenCalledTimes(1);
  expect(outcomes.flatMap(({ reason }) => reason?.code ?? [])).toEqual(times(19, () => "CONFLICT"));
});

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

test("two approvers are two people, neither of them the starter, also behind a relay", async () => {
  const { api, id, run, call } = await awaiting({ approvers: 2, excludeStarter: true });
  const relayFor = (person) => api.as("relay", { "Perdure-On-Behalf-Of": encodeURIComponent(person) });
  await expect(api.approve(call)).rejects.toMatchObject(refusal("FORBIDDEN", "starter"));
  await expect(relayFor("admin").approve(call)).rejects.toMatchObject(refusal("FORBIDDEN", "starter"));
  await api.as("approver").approve(call);
  expect(await relayFor("approver").approve(call)).toMatchObject({
    status: "AWAITING_APPROVAL",
    approvals: [{ actor: "approver" }],
  });
  expect(run).not.toHaveBeenCalled();
  await relayFor("财务").approve(call, { comment: "Checked." });
  await api.until(id, "COMPLETED");
  const found = await api.query(
    '{ toolCalls(filter: { approvedBy: "财务", auditFields: { order: "1182" } }) { nodes { approvals { actor onBehalfOf comment } } } }',
  );
  expect(found.toolCalls.nodes[0].approvals[1]).toEqual({ actor: "relay", onBehalfOf: "财务", comment: "Checked." });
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
    tools: { pay: { approval: { expiresIn: "300ms" }, run } },
  });
  const id = await api.start();
  await api.until(id, "COMPLETED");
  const [call] = await api.calls(id);
  expect(call).toMatchObject({ status: "DENIED", error: expect.stringContaining("expired") });
  await expect(api.approve(call.id)).rejects.toMatchObject(refusal("CONFLICT", "DENIED"));
  expect(run).not.toHaveBeenCalled();
});

test("an expiry past the reach of a timer does not fire early", async () => {
  const { api, id, call } = await awaiting({ expiresIn: "365d" });
  await api.until(await api.start(), "APPROVAL");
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

test("cancel closes the approval, gives the call a result, and locks nothing", async () => {
  const { api, id, run, call } = await awaiting(true, { start: { conversation: true, subject: "customer-1" } });
  await api.cancel(id, "Changed my mind.");
  expect(await api.task(id)).toMatchObject({ status: "CANCELLED", waitingFor: [], error: "Changed my mind." });
  expect(await api.calls(id)).toMatchObject([
    { status: "CANCELLED", result: { error: expect.stringContaining("cancelled") } },
  ]);
  expect(
    (await api.query("{ toolCalls(filter: { status: [AWAITING_APPROVAL] }) { totalCount } }")).toolCalls.totalCount,
  ).toBe(0);
  await expect(api.approve(call)).rejects.toMatchObject(refusal("CONFLICT", "CANCELLED"));
  await expect(api.send(id, "Hello?")).rejects.toMatchObject(refusal("CONFLICT", "CANCELLED"));
  await api.until(await api.start({ conversation: true, subject: "customer-1" }), "APPROVAL");
  expect(run).not.toHaveBeenCalled();
});

test("an approval given during a pause holds after a restart, and the tool runs once", async () => {
  const { api, id, run, call, parts } = await awaiting(true, { start: { context: { tenant: "acme" } } });
  await api.pause(id);
  await api.approve(call);
  await api.app.stop();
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
  await api.app.stop();
  const restarted = await launch(parts, api.stores);
  await restarted.approve((await restarted.calls(id))[0].id);
  await restarted.until(id, "COMPLETED");
  expect(email).toHaveBeenCalledTimes(1);
});
