import { expect, test } from "vitest";
import { times } from "../../support/async.ts";
import { memoryBackend } from "../../support/memory-http.ts";
import { launch, runTurns } from "../../support/runtime.ts";
import { asks, scripted } from "../../support/scripted-model.ts";

test("a retry that is told 409 asks again under the same key, past its retries, until the first attempt has landed", async () => {
  const shop = memoryBackend([504, 409, 429, 200], '"charged"');
  const tools = { charge: { http: { url: shop.url }, effect: "idempotent", retries: 1 } };
  const { id, results } = await runTurns([asks("charge")], { tools });
  expect(results).toEqual(["charged"]);
  expect(shop.requests.map(({ headers }) => headers["idempotency-key"])).toEqual(times(4, () => `${id}.1.0`));
});

test("an irreversible call that a person retries, and that is told 409, is in doubt again", async () => {
  const shop = memoryBackend([504, 409], "Busy.");
  const api = await launch({
    model: scripted(asks("charge"), "Done."),
    tools: { charge: { http: { url: shop.url } } },
  });
  const id = await api.start();
  await api.resolve((await api.untilCall(id, "IN_DOUBT")).id, "RETRY");
  expect(await api.untilCall(id, "IN_DOUBT")).toMatchObject({ attempts: 2 });
});
