import { expect, test } from "vitest";
import { launch } from "../../support/runtime.ts";
import { completion } from "../../support/scripted-model.ts";

test("a reply that reports only half of its usage has the other half estimated", async () => {
  const complete = async () => ({ ...completion("x".repeat(400)), usage: { prompt_tokens: 100 } });
  const api = await launch({ model: { complete } });
  const id = await api.start();
  await api.until(id, "COMPLETED");
  expect((await api.task(id)).usage).toMatchObject({
    estimated: true,
    outputTokens: expect.toSatisfy((n) => n >= 100),
  });
});
