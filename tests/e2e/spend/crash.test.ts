import { expect, test } from "vitest";
import { NOON_ZONE } from "../../support/app.ts";
import { serve, writeConfig } from "../../support/process.ts";
import { scratchFolder, scratchStores } from "../../support/scratch.ts";

const CONFIG = `export default {
  models: { default: { price: { input: 100_000, output: 0 }, complete: () => process.kill(process.pid, "SIGKILL") } },
  agents: { agent: { instructions: "Go." } },
  spend: { timeZone: "${NOON_ZONE}", month: { usd: 1 } },
  auth: { tokens: [{ token: "admin", actor: "admin", roles: ["admin"] }] },
};`;

test("a request that a crash cuts off is booked as an estimate, so the cap stops its repeat", async () => {
  const [folder, stores] = [writeConfig(scratchFolder(), CONFIG), await scratchStores()];
  const first = await serve(folder, stores);
  await first.api.start().catch(() => {});
  expect(await first.exited).toBe("SIGKILL");

  const { api } = await serve(folder, stores);
  const [{ id }] = (await api.query("{ tasks { nodes { id } } }")).tasks.nodes;
  await api.until(id, "BUDGET");
  const { spendCaps, statistics } = await api.query("{ spendCaps { spent } statistics { totalCostUsd } }");
  const usd = expect.closeTo(spendCaps[0].spent, 8);
  expect([await api.fields(id, "usage { costUsd estimated }"), statistics]).toMatchObject([
    { usage: { costUsd: usd, estimated: true } },
    [{ totalCostUsd: usd }],
  ]);
});
