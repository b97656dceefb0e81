import { expect, test } from "vitest";
import { serveHere } from "../../support/command.ts";
import { connectedBy } from "../../support/pgbouncer.ts";
import { finish } from "../../support/recovery.ts";
import { scratchStores } from "../../support/scratch.ts";
import { serveShop, shopFolder } from "../../support/shop.ts";

/** Where the server dies, and whether the tool can then find out what happened. */
const POINTS = [
  ["model call 1"],
  ["model call 4"],
  ["lookup, after its effect"],
  ["reserve, after its effect"],
  ["pay, while it is checked"],
  ["pay, before its effect"],
  ["pay, after its effect"],
  ["pay, after its effect", true],
];

test("killed inside the model or a tool, the server goes on, and never pays twice", { timeout: 240_000 }, async () => {
  const folder = shopFolder();
  const { stores } = await connectedBy("pgbouncer", await scratchStores());
  let server = await serveShop(folder, stores);
  const doubts = [];
  for (const [index, [dieAt, reconcile = false]] of POINTS.entries()) {
    const start = () =>
      server.api.start({ goal: `die at ${dieAt}`, context: { dieAt, reconcile }, idempotencyKey: dieAt + reconcile });
    await start().catch(() => {});
    expect(await server.exited, dieAt).toBe("SIGKILL");
    server = index < POINTS.length - 1 ? await serveShop(folder, stores) : await serveHere(folder, stores);
    doubts.push(...(await finish(server, folder, await start(), dieAt)));
  }
  expect(doubts).toEqual(["pay, before its effect", "pay, after its effect"]);
});
