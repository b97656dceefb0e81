import { expect, test, vi } from "vitest";
import { z } from "../../../src/index.ts";
import { gate } from "../../support/async.ts";
import { launch } from "../../support/runtime.ts";
import { asks, scripted, toolResults } from "../../support/scripted-model.ts";

const ORDER = z.object({ order: z.string() });
const requiredIn = ({ tools }) => tools[0].function.parameters.required;
/** Fills in just what the schema that it is shown requires. */
const follows = (request) => asks(["refund", Object.fromEntries(requiredIn(request).map((name) => [name, name]))]);

test("an open conversation is shown the schema that judges its calls, and every request can still be rebuilt", async () => {
  const [run, model] = [vi.fn(() => "ok"), scripted("Hello.", follows, "Done.", "Yes.", "Yes.", follows, "Done.")];
  const parts = (input) => ({ model, tools: { refund: { input, run } } });
  const api = await launch(parts(ORDER));
  const id = await api.start({ conversation: true });
  const say = (text) => api.send(id, text).then(() => api.until(id, "INPUT"));
  await api.until(id, "INPUT");
  await api.reload(parts(ORDER.extend({ reason: z.string() })));
  for (const text of ["Refund it.", "Sure?", "Really?"]) await say(text);
  await api.reload(parts(ORDER));
  await say("Once more.");
  expect(run.mock.calls.map(([input]) => input)).toEqual([{ order: "order", reason: "reason" }, { order: "order" }]);
  expect(model.requests.map((request) => requiredIn(request).length)).toEqual([1, 2, 2, 2, 2, 1, 1]);

  const events = await api.events(id);
  expect(events.filter(({ type }) => type === "ToolsUpdated")).toHaveLength(2);
  const requests = events.filter(({ type }) => type === "ModelRequested");
  expect(await Promise.all(requests.map(({ revision }) => api.request(id, revision)))).toEqual(model.requests);
});

test("a call written for a schema that changed during the request loses no argument in silence", async () => {
  const [asked, deployed, run] = [gate(), gate(), vi.fn(() => "ok")];
  const slowly = async (request) => {
    asked.open();
    await deployed.opened;
    return follows(request);
  };
  const model = scripted(slowly, follows, "Done.");
  const parts = (input) => ({ model, tools: { refund: { input, run } } });
  const api = await launch(parts(ORDER.extend({ amount: z.string() })));
  const id = await api.start();
  await asked.opened;
  await api.reload(parts(ORDER));
  deployed.open();
  await api.until(id, "COMPLETED");
  expect(toolResults(model.requests.at(-1))).toEqual([expect.stringContaining("schema has changed"), "ok"]);
  expect(run).toHaveBeenCalledTimes(1);
});
