import { expect, test } from "vitest";
import { launch } from "../../support/runtime.ts";
import { scripted } from "../../support/scripted-model.ts";

const ID = "7301122334455667701";
const input = { type: "object" };

test("a structured result with such an integer is sent back to the model, and is never stored rounded", async () => {
  const api = await launch({
    model: scripted(`{"id":${ID}}`, `{"id":"${ID}","joules":4.2e18}`),
    agent: { result: input },
  });
  const { result } = await api.until(await api.start(), "COMPLETED");
  expect(result).toEqual({ id: ID, joules: 4.2e18 });
});
