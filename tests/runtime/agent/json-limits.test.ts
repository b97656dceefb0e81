import { expect, test } from "vitest";
import { times } from "../../support/async.ts";
import { launch } from "../../support/runtime.ts";
import { scripted } from "../../support/scripted-model.ts";

const limits = { jsonValues: 100 };
const objects = (count) => ({ items: times(count, () => ({})) });

test("a structured result of too many values is asked for again", async () => {
  const model = scripted(JSON.stringify(objects(100)), JSON.stringify(objects(1)));
  const api = await launch({ model, limits, agent: { result: { type: "object" } } });
  expect((await api.until(await api.start(), "COMPLETED")).result).toEqual(objects(1));
  expect(model.requests[1].messages.at(-1).content).toContain("limits.jsonValues");
});
