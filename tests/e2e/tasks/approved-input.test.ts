import { expect, test } from "vitest";
import { z } from "../../../src/index.ts";
import { refusal } from "../../support/api-client.ts";
import { launch } from "../../support/app.ts";
import { DOLLARS, inputsOf, refundingOn } from "../../support/scenes/approved-input.ts";

const refunding = refundingOn(launch);

test("when a deploy would give the tool other arguments than were approved, nothing runs until those are", async () => {
  const { api, id, run, call, deploy, told } = await refunding({
    input: DOLLARS,
    approval: true,
    auditFields: ["order", "amount"],
  });
  await api.until(id, "APPROVAL");
  const input = z.object({ order: z.string(), amountCents: z.int().optional(), currency: z.string().default("EUR") });
  await deploy({ input, auditFields: ["order"] });
  await api.approve(call);
  const changed = { order: "C1", currency: "EUR" };
  const held = await api.untilCall(id, "AWAITING_APPROVAL");
  expect([held.version, held.arguments, held.auditFields, held.approvals]).toEqual([2, changed, { order: "C1" }, []]);
  await expect(api.approve(call)).rejects.toMatchObject(refusal("CONFLICT", "version 2"));
  expect(run).not.toHaveBeenCalled();
  await api.approve(call, { version: 2 });
  await api.until(id, "COMPLETED");
  expect(inputsOf(run)).toEqual([changed]);
  expect(told()).toContain(JSON.stringify(changed));
  const listed = await api.query("{ toolCalls { nodes { arguments } } }");
  expect(listed.toolCalls.nodes).toEqual([{ arguments: changed }]);
});

test("an edit does not count as an approval when a deploy would drop an argument that its author kept", async () => {
  const { api, id, run, call, deploy } = await refunding({ input: DOLLARS, approval: true });
  const shown = (await api.untilCall(id, "AWAITING_APPROVAL")).arguments;
  await deploy({ input: z.object({ order: z.string() }) });
  await api.approve(call, { arguments: { ...shown, order: "C2" } });
  expect(await api.calls(id)).toMatchObject([{ status: "AWAITING_APPROVAL", version: 2, approvals: [] }]);
  await api.approve(call, { version: 2 });
  await api.until(id, "COMPLETED");
  expect(inputsOf(run)).toEqual([{ order: "C2" }]);
});
