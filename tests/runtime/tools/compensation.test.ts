import { expect, test, vi } from "vitest";
import { ToolError } from "../../../src/runtime/tools/contract.ts";
import { gate } from "../../support/async.ts";
import { launch, runTurns } from "../../support/runtime.ts";
import { shop, TRIP, undone } from "../../support/scenes/compensation.ts";
import { asks, scripted, withoutState } from "../../support/scripted-model.ts";

test("an undo needs its tool's approval, one in doubt holds up the rest, and a failed one can be asked for again", async () => {
  const refund = vi.fn().mockRejectedValueOnce(new Error("The line broke.")).mockResolvedValue("refunded");
  const release = vi.fn().mockRejectedValueOnce(new ToolError("Not now.")).mockResolvedValue("released");
  const { tools } = shop({ pay: { approval: true, compensate: refund }, reserve: { compensate: release } });
  const api = await launch({
    model: scripted(...TRIP, asks(["sleep", { duration: "1d" }])),
    tools,
    agent: { tools: [...Object.keys(tools), "sleep"] },
  });
  const id = await api.start();
  await api.approve((await api.untilCall(id, "AWAITING_APPROVAL")).id);
  await api.until(id, "TIMER");
  expect((await api.compensate(id)).status).toBe("CANCELLED");

  await api.approve((await api.untilCall(id, "AWAITING_APPROVAL")).id);
  const doubted = await api.untilCall(id, "IN_DOUBT");
  expect((await api.task(id)).stateBar).toContain("Compensation: waiting for resolution: pay");
  expect([refund.mock.calls.length, release.mock.calls.length]).toEqual([1, 0]);
  await api.resolve(doubted.id, "RETRY");
  expect(await undone(api, id)).toEqual(["reserve FAILED", "email IMPOSSIBLE", "pay UNDONE"]);
  await api.compensate(id);
  expect(await undone(api, id)).toEqual(["reserve UNDONE", "email IMPOSSIBLE", "pay UNDONE"]);
  expect(refund).toHaveBeenCalledTimes(2);
});

test("an agent that says so is undone when it fails, its children's calls in their turn", async () => {
  const { tools, log } = shop();
  const hand = (goal) => asks(["delegate", { agent: "helper", goal }]);
  const helper = scripted((request) => asks(withoutState(request.messages[1].content)), "Helped.");
  const api = await launch({
    model: scripted(asks("reserve"), hand("pay"), hand("email"), asks(["reserve", { last: true }]), "Not JSON."),
    models: { helper },
    tools,
    agent: { delegates: ["helper"], result: { type: "object" }, verify: { attempts: 1 }, compensateOnFailure: true },
    agents: { helper: { instructions: "Help.", model: "helper", tools: ["pay", "email"] } },
    worker: { concurrency: 1 },
  });
  const id = await api.start();
  await api.until(id, "FAILED");
  expect(await undone(api, id)).toEqual(["reserve UNDONE", "delegate UNDONE", "delegate FAILED", "reserve UNDONE"]);
  expect(log.map(({ name, input }) => [name, input])).toEqual([
    ["reserve", { last: true }],
    ["pay", {}],
    ["reserve", {}],
  ]);
  expect(await undone(api, (await api.children(id))[1].id)).toEqual(["email IMPOSSIBLE"]);
});

test("an idempotent call that ended with no outcome is listed as not undone", async () => {
  const { tools } = shop({ reserve: { retries: 0, run: () => Promise.reject(new Error("reset")) } });
  const { api, id } = await runTurns([asks("reserve")], { tools });
  await api.compensate(id);
  expect(await undone(api, id)).toEqual(["reserve IMPOSSIBLE"]);
});

test("a call that succeeds after the compensation has finished is undone too", async () => {
  const held = gate();
  const { tools, log } = shop({ reserve: { run: () => held.opened } });
  const api = await launch({ model: scripted(asks("reserve")), tools });
  const id = await api.start();
  await api.untilCall(id, "RUNNING");
  await api.compensate(id);
  await undone(api, id);
  held.open("seat 4");
  await api.settled();
  expect(await undone(api, id)).toEqual(["reserve UNDONE"]);
  expect(log).toMatchObject([{ result: "seat 4" }]);
});
