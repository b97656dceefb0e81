import { expect, test, vi } from "vitest";
import { z } from "zod";
import { fork } from "../../support/forks.ts";
import { launch } from "../../support/runtime.ts";
import { asks, scripted, toolResults } from "../../support/scripted-model.ts";

test("a call that an approver edited keeps the values that ran, through a rollback and in a recorded fork", async () => {
  const model = scripted(asks(["refund", { amount: 900 }]), "Done.");
  const run = vi.fn(() => "Refunded.");
  const input = z.object({ amount: z.number(), currency: z.string().default("EUR") });
  const api = await launch({ model, tools: { refund: { input, run, approval: true, auditFields: ["amount"] } } });
  const id = await api.start();
  const call = await api.untilCall(id, "AWAITING_APPROVAL");
  await api.approve(call.id, { arguments: { amount: 600 } });
  await api.until(id, "COMPLETED");
  const { revision } = (await api.events(id)).find(({ type }) => type === "ToolCallAssessed");

  const recorded = await fork(api, id, { atRevision: revision });
  await api.query(`mutation { rollbackTask(taskId: "${id}", toRevision: ${revision}) { id } }`);
  await api.settled();
  expect(await api.eventTypes(id)).toContain("RollbackForked");
  const { forkId } = (await api.fields(id, "compensation { forkId }")).compensation;

  for (const each of [recorded, forkId]) {
    await api.until(each, "COMPLETED");
    expect(await api.calls(each)).toMatchObject([
      { status: "SUCCEEDED", arguments: { amount: 600, currency: "EUR" }, auditFields: { amount: 600 } },
    ]);
  }
  const told = expect.stringContaining('An approver changed the arguments to {"amount":600}\nRefunded.');
  expect(model.requests.slice(1).map((request) => toolResults(request)[0])).toEqual([told, told, told]);
  expect(run).toHaveBeenCalledOnce();
});
