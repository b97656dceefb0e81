import { expect, test } from "vitest";
import { connectedBy } from "../../support/pgbouncer.ts";
import { perdure, serve } from "../../support/process.ts";
import { scratchStores } from "../../support/scratch.ts";
import { shopFolder } from "../../support/shop.ts";

test("a tool that always kills its process ends as a paused task, and other tasks finish", {
  timeout: 240_000,
}, async () => {
  const folder = shopFolder();
  const { stores } = await connectedBy("pgbouncer", await scratchStores());
  let server = await serve(folder, stores);
  const innocent = await server.api.start({ context: { slow: { lookup: 1500 } } });
  const start = () =>
    server.api.start({ context: { dieAt: "reserve, before its effect", dieAlways: true }, idempotencyKey: "poison" });
  await start().catch(() => {});
  expect(await server.exited).toBe("SIGKILL");
  for (let claimsWithoutProgress = 0; claimsWithoutProgress < 3; claimsWithoutProgress++) {
    expect(await perdure(["serve", "--port", "0"], { cwd: folder, env: stores }).exited).toBe("SIGKILL");
  }
  server = await serve(folder, stores);
  expect((await server.api.until(await start(), "PAUSED")).error).toContain("3 workers in a row");
  await server.api.until(innocent, "COMPLETED");
});
