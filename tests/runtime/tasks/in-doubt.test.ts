import { expect, test, vi } from "vitest";
import { refusal } from "../../support/api-client.ts";
import { gate } from "../../support/async.ts";
import { launch } from "../../support/runtime.ts";
import { asks, scripted, toolResults } from "../../support/scripted-model.ts";

async function paying(tool) {
  const model = scripted(asks("pay"), "Done.");
  const api = await launch({ model, tools: { pay: tool } });
  return { api, id: await api.start(), told: () => toolResults(model.requests.at(-1))[0] };
}

const throwsOnce = () => vi.fn(() => "paid").mockRejectedValueOnce(new Error("socket hang up"));

test.each([
  ["SUCCEEDED", { receipt: 7 }, '{"receipt":7}', 1],
  ["FAILED", "The bank has no record.", "Error: The bank has no record.", 1],
  ["RETRY", null, "paid", 2],
])(
  "a tool that declares no effect and throws is in doubt until a person says %s",
  async (resolution, result, shown, runs) => {
    const run = throwsOnce();
    const { api, id, told } = await paying({ run });
    await api.until(id, "RESOLUTION");
    const [call] = await api.calls(id);
    expect(call).toMatchObject({ status: "IN_DOUBT", error: "socket hang up", result: null });
    await api.resolve(call.id, resolution, { result });
    await api.until(id, "COMPLETED");
    await expect(api.resolve(call.id, resolution)).rejects.toMatchObject(refusal("CONFLICT"));
    expect(told()).toBe(shown);
    expect(run.mock.calls.map(([, { idempotencyKey }]) => idempotencyKey)).toEqual(Array(runs).fill(call.id));
  },
);

test.each([
  [{ happened: true, result: "found it" }, "found it"],
  [{ happened: false }, "Error: The call was cut off and did not take effect."],
])("reconcile settles a doubt with %o, and never runs the tool again", async (finding, shown) => {
  const run = throwsOnce();
  const { api, id, told } = await paying({ run, reconcile: () => finding });
  await api.until(id, "COMPLETED");
  expect([told(), run.mock.calls.length]).toEqual([shown, 1]);
});

test("a reconcile that fails is asked once, and leaves the call to a person", async () => {
  const reconcile = vi.fn(() => Promise.reject(new Error("bank is down")));
  const { api, id } = await paying({ run: throwsOnce(), reconcile });
  await api.until(id, "RESOLUTION");
  await api.clock.advance(60_000);
  expect(reconcile).toHaveBeenCalledTimes(1);
});

test("a call that outlives its timeout is not taken for undone, and its late result settles it", async () => {
  const slow = gate();
  const { api, id, told } = await paying({ run: () => slow.opened, reconcile: () => ({ happened: false }) });
  await api.until(id, "RESOLUTION");
  slow.open("paid after all");
  await api.until(id, "COMPLETED");
  expect(told()).toBe("paid after all");
});

test("a late result that contradicts a resolution is flagged, also on a task that has ended", async () => {
  const slow = gate();
  const { api, id } = await paying({ run: () => slow.opened });
  await api.resolve((await api.untilCall(id, "IN_DOUBT")).id, "FAILED");
  await api.until(id, "COMPLETED");
  slow.open("paid after all");
  await api.settled();
  expect(await api.calls(id)).toMatchObject([{ status: "FAILED", contradicted: true }]);
  expect((await api.events(id)).at(-1)).toMatchObject({
    type: "LateOutcomeArrived",
    content: { result: "paid after all" },
  });
});
