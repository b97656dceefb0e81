import { expect, test } from "vitest";
import { untilLeading } from "../../support/cluster.ts";
import { serveHere } from "../../support/command.ts";
import { faultyProxy } from "../../support/proxy.ts";
import { postgresStores, scratchStores } from "../../support/scratch.ts";
import { effectsOf, releaseCalls, serveShop, shopFolder } from "../../support/shop.ts";

const LEASE = { SHOP_WORKER: '{"lease": "2s"}' };

test("a frozen process loses its tasks and its leads, and on waking reports its outcome and starts nothing", async () => {
  const folder = shopFolder();
  const stores = { ...(await scratchStores()), ...LEASE };
  const frozen = await serveShop(folder, { ...stores, SHOP_HOLDS: "yes" });
  await untilLeading(frozen.api, "projector");
  const [reserving, paying] = await Promise.all(
    ["reserve", "pay"].map((holdIn) => frozen.api.start({ context: { holdIn } })),
  );
  await expect
    .poll(() => effectsOf(folder, reserving).includes("reserve") && effectsOf(folder, paying).includes("pay"))
    .toBe(true);
  frozen.child.kill("SIGSTOP");

  const { api } = await serveHere(folder, stores);
  await api.until(paying, "RESOLUTION");
  await api.until(reserving, "COMPLETED");
  expect((await api.query("{ tasks(filter: { status: [COMPLETED] }) { totalCount } }")).tasks.totalCount).toBe(1);
  releaseCalls(folder);
  frozen.child.kill("SIGCONT");
  await api.until(paying, "COMPLETED");
  expect([reserving, paying].map((id) => effectsOf(folder, id).join(" "))).toEqual([
    "lookup reserve reserve pay",
    "lookup reserve pay",
  ]);
});

test("a worker that freezes between storing an intent and acting on it does not act once it has lost the task", async () => {
  const folder = shopFolder();
  const stores = { ...(await postgresStores()), ...LEASE };
  const proxy = await faultyProxy(stores.DATABASE_URL);
  const frozen = await serveShop(folder, { ...stores, DATABASE_URL: proxy.url });
  proxy.onRequest = (bytes) => {
    if (bytes.includes('"tool":"pay","attempt":1,"effect"')) frozen.child.kill("SIGSTOP");
  };
  // Up beforehand, to keep the freeze short: after a query's timeout, the worker would never hear that its intent was stored.
  const { api } = await serveShop(folder, stores);
  const id = await frozen.api.start();
  await api.resolve((await api.untilCall(id, "IN_DOUBT")).id, "RETRY");
  await api.until(id, "COMPLETED");
  frozen.child.kill("SIGCONT");
  await expect
    .poll(async () => (await api.events(id)).at(-1))
    .toMatchObject({ type: "LateOutcomeArrived", data: { contradicts: false } });
  expect(effectsOf(folder, id)).toEqual(["lookup", "reserve", "pay"]);
});
