import { expect, test } from "vitest";
import { times } from "../../support/async.ts";
import { serveHere } from "../../support/command.ts";
import { finish } from "../../support/recovery.ts";
import { scratchStores } from "../../support/scratch.ts";
import { effectsOf, releaseCalls, serveShop, shopFolder } from "../../support/shop.ts";

test("when a worker is killed for good, another takes its tasks", async () => {
  const folder = shopFolder();
  const stores = await scratchStores();
  const owner = await serveShop(folder, { ...stores, SHOP_STALL: "reserve" });
  const ids = await Promise.all(times(5, () => owner.api.start()));
  await expect.poll(() => ids.every((id) => effectsOf(folder, id).includes("reserve"))).toBe(true);
  const survivor = await serveHere(folder, stores);
  owner.child.kill("SIGKILL");
  for (const id of ids) expect(await finish(survivor, folder, id, id)).toEqual([]);
});

test("SIGTERM lets a call finish, aborts one that will not, and the next start goes on", async () => {
  const folder = shopFolder();
  const stores = { ...(await scratchStores()), SHOP_WORKER: '{"drainTimeout": "4s"}' };
  const first = await serveShop(folder, { ...stores, SHOP_HOLDS: "yes" });
  const [brief, endless] = await Promise.all(
    [{ holdIn: "pay" }, { slow: { pay: 600_000 } }].map((context) => first.api.start({ context })),
  );
  await expect.poll(() => [brief, endless].every((id) => effectsOf(folder, id).includes("pay"))).toBe(true);
  first.child.kill("SIGTERM");
  await expect.poll(async () => (await fetch(`${first.api.url}/readyz`)).status).toBe(503);
  releaseCalls(folder);
  expect(await first.exited).toBe(0);

  const second = await serveHere(folder, stores);
  expect(await finish(second, folder, brief, "brief")).toEqual([]);
  expect(await finish(second, folder, endless, "endless")).toEqual(["endless"]);
  expect((await second.api.eventTypes(brief)).slice(-7, -3)).toEqual([
    "ToolCallStarted",
    "ToolCallSucceeded",
    "TaskReleased",
    "TaskClaimed",
  ]);
});
