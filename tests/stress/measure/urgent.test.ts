import { expect, test } from "vitest";
import { times } from "../../support/async.ts";
import { metricsOf } from "../../support/cluster.ts";
import { serve, writeConfig } from "../../support/process.ts";
import { postgresStores, scratchFolder } from "../../support/scratch.ts";

const CONFIG = `
const complete = () => new Promise((done) => setTimeout(done, 20_000, { choices: [{ message: { content: "Done." } }] }));
export default {
  models: { default: { complete } },
  agents: { agent: { instructions: "Go." } },
  auth: { tokens: [{ token: "admin", actor: "admin", roles: ["admin"] }] },
};`;

// It reports times and judges none. That the low tasks were still waiting, it does check.
test("an urgent task behind 5,000 low ones, sent to a process that has no worker", { timeout: 600_000 }, async () => {
  const folder = writeConfig(scratchFolder(), CONFIG);
  const stores = { ...(await postgresStores()), PERDURE_LOG_LEVEL: "warn" };
  const { api } = await serve(folder, stores, ["--roles", "api"]);
  await serve(folder, stores);
  let left = 6500;
  await Promise.all(
    times(8, async () => {
      while (left-- > 0) await api.start({ priority: "LOW" });
    }),
  );
  const startMs = [];
  for (let round = 0; round < 10; round++) {
    const sentAt = Date.now();
    const id = await api.start({ priority: "URGENT" });
    await expect.poll(() => api.eventTypes(id)).toContain("ModelRequested");
    const { nodes } = (await api.fields(id, "events { nodes { type at } }")).events;
    startMs.push(Date.parse(nodes.find(({ type }) => type === "ModelRequested").at) - sentAt);
  }
  const waiting = (await metricsOf(api))['perdure_queue_depth{state="due"}'];
  console.log(JSON.stringify({ waiting, startMs: startMs.sort((a, b) => a - b) }));
  expect(waiting).toBeGreaterThanOrEqual(5000);
});
