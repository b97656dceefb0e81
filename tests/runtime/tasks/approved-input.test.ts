import { randomUUID } from "node:crypto";
import { expect, test, vi } from "vitest";
import { z } from "../../../src/index.ts";
import { refusal } from "../../support/api-client.ts";
import { launch } from "../../support/runtime.ts";
import { DOLLARS, inputsOf, refundingOn } from "../../support/scenes/approved-input.ts";

const CENTS = z.object({ order: z.string(), amount: z.number().transform((dollars) => dollars * 100) });

const refunding = refundingOn(launch);

function deferred() {
  const made = {};
  made.promise = new Promise((_resolve, reject) => Object.assign(made, { reject }));
  return made;
}

const called = (api, mock) => api.eventually(() => expect(mock).toHaveBeenCalled());

test("the approver is shown defaults and transforms, and the tool and its undo get those very values", async () => {
  const input = CENTS.extend({
    receipt: z.object({ id: z.string().default(randomUUID) }).prefault({}),
    at: z.coerce.date().default(() => new Date()),
  });
  const compensate = vi.fn();
  const { api, id, run, call } = await refunding(
    { input, approval: true, auditFields: ["amount"], compensate },
    { order: "C1", amount: 5, stray: true },
  );
  const { arguments: shown, auditFields } = await api.untilCall(id, "AWAITING_APPROVAL");
  expect(shown).toEqual({ order: "C1", amount: 500, receipt: { id: expect.any(String) }, at: expect.any(String) });
  expect(auditFields).toEqual({ amount: 500 });
  await api.approve(call);
  await api.until(id, "COMPLETED");
  await api.compensate(id);
  const undo = await api.untilCall(id, "AWAITING_APPROVAL");
  expect(undo).toMatchObject({ version: 1, arguments: shown });
  await api.approve(undo.id);
  await called(api, compensate);
  const parsed = { ...shown, at: new Date(shown.at) };
  expect([...inputsOf(run), ...inputsOf(compensate)]).toEqual([parsed, parsed]);
});

test("a retry under the same key, and an undo, wait for a person when a deploy has changed their input", async () => {
  const [lost, compensate] = [deferred(), vi.fn()];
  const run = vi.fn(() => "refunded").mockImplementationOnce(() => lost.promise);
  const { api, id, call, deploy } = await refunding({ input: DOLLARS, effect: "idempotent", run, compensate });
  await called(api, run);
  await deploy({ input: CENTS });
  lost.reject(new Error("No answer."));
  expect(await api.untilCall(id, "AWAITING_APPROVAL")).toMatchObject({ attempts: 1, arguments: { amount: 500 } });
  await api.approve(call, { version: 2 });
  await api.until(id, "COMPLETED");
  await deploy({ input: DOLLARS });
  await api.compensate(id);
  expect(await api.untilCall(id, "AWAITING_APPROVAL")).toMatchObject({ id: `${call}.undo1`, arguments: { amount: 5 } });
  expect(compensate).not.toHaveBeenCalled();
});

test("a call in doubt is neither reconciled nor retried with another input than it ran with", async () => {
  const [crash, reconcile] = [deferred(), vi.fn(() => ({ happened: false }))];
  const run = vi.fn(() => crash.promise);
  const { api, id, call, deploy } = await refunding({ input: DOLLARS, run, reconcile });
  await called(api, run);
  await deploy({ input: CENTS });
  crash.reject(new Error("No answer."));
  await api.until(id, "RESOLUTION");
  await api.resolve(call, "RETRY");
  expect(await api.untilCall(id, "AWAITING_APPROVAL")).toMatchObject({ version: 3, arguments: { amount: 500 } });
  expect([run.mock.calls.length, reconcile.mock.calls.length]).toEqual([1, 0]);
});

test("an edit to null or with a mistyped key is refused, and one that the schema changes is shown first", async () => {
  const input = CENTS.extend({ to: z.object({ iban: z.string().optional() }).optional() });
  const { api, id, run, call, told } = await refunding({ input, approval: true });
  await api.until(id, "APPROVAL");
  for (const [edit, reason] of [
    [null, "must be a JSON object"],
    [{ order: "C1", amount: 5, amout: 3 }, "no argument amout"],
    [{ order: "C1", amount: 5, to: { ibna: "X" } }, "no argument to.ibna"],
  ]) {
    await expect(api.approve(call, { arguments: edit })).rejects.toMatchObject(refusal("BAD_USER_INPUT", reason));
  }
  expect(await api.approve(call, { arguments: { order: "C1", amount: 400 } })).toMatchObject({
    status: "AWAITING_APPROVAL",
    arguments: { amount: 40_000 },
    approvals: [],
  });
  await api.approve(call, { version: 2, arguments: { order: "C1", amount: 4 } });
  await api.approve(call, { version: 3 });
  await api.until(id, "COMPLETED");
  expect(inputsOf(run)).toEqual([{ order: "C1", amount: 400 }]);
  expect(told()).toBe('An approver changed the arguments to {"order":"C1","amount":4}\nrefunded');
});

test("an edit may not add a key that a JSON Schema does not list, and need not repeat a default", async () => {
  const properties = { order: { type: "string" }, amount: { type: "number" }, currency: { default: "EUR" } };
  const { api, id, run, call } = await refunding({ input: { type: "object", properties }, approval: true });
  await api.until(id, "APPROVAL");
  await expect(api.approve(call, { arguments: { order: "C1", amout: 3 } })).rejects.toMatchObject(
    refusal("BAD_USER_INPUT", "no argument amout"),
  );
  await api.approve(call, { arguments: { order: "C1", amount: 3 } });
  await api.until(id, "COMPLETED");
  expect(inputsOf(run)).toEqual([{ order: "C1", amount: 3, currency: "EUR" }]);
});

test.each([
  ["a person", undefined],
  ["reconcile", () => ({ happened: true })],
])("when %s finds that a call succeeded and has no result, the model is told so in words", async (_who, reconcile) => {
  const compensate = vi.fn();
  const run = () => Promise.reject(new Error("No answer."));
  const { api, id, call, told } = await refunding({ input: DOLLARS, run, reconcile, compensate });
  if (!reconcile) await api.until(id, "RESOLUTION").then(() => api.resolve(call, "SUCCEEDED"));
  await api.until(id, "COMPLETED");
  expect(told()).toBe("The call took effect. Its result is not known.");
  await api.compensate(id);
  await called(api, compensate);
  expect(compensate.mock.calls[0][1].result).toBeNull();
});
