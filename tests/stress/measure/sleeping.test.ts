import { expect, test } from "vitest";
import { sleep, times } from "../../support/async.ts";
import { metricsOf } from "../../support/cluster.ts";
import { serve, writeConfig } from "../../support/process.ts";
import { postgresStores, scratchFolder } from "../../support/scratch.ts";

const TASKS = 10_000;
const CONFIG = `
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
setFlagsFromString("--expose-gc");
process.on("SIGUSR2", () => {
  for (let round = 0; round < 5; round++) runInNewContext("gc")();
  console.log("memory", JSON.stringify(process.memoryUsage()));
});
const call = { function: { name: "sleep", arguments: '{"duration": "7d"}' } };
export default {
  models: { default: { complete: async () => ({ choices: [{ message: { tool_calls: [call] } }] }) } },
  agents: { agent: { instructions: "Sleep.", tools: ["sleep"] } },
  auth: { tokens: [{ token: "admin", actor: "admin", roles: ["admin"] }] },
};`;

async function memoryOf(server) {
  await sleep(Number(process.env.TEST_SETTLE_MS ?? 60_000));
  server.stdout = "";
  server.child.kill("SIGUSR2");
  const { rss, heapUsed, external } = JSON.parse((await server.printed(/memory (.*)\n/))[1]);
  return { rssMb: Math.round(rss / 1e6), heapMb: Math.round((heapUsed + external) / 1e6) };
}

async function startSleepers({ api }, count, total) {
  let left = count;
  await Promise.all(
    times(8, async () => {
      while (left-- > 0) await api.start();
    }),
  );
  await expect
    .poll(() => metricsOf(api), { timeout: 300_000, interval: 500 })
    .toMatchObject({ perdure_tasks_running: 0, 'perdure_queue_depth{state="later"}': total });
}

// It reports memory and judges none. That the tasks hold no worker, it does check.
test(`${TASKS} sleeping tasks`, { timeout: 900_000 }, async () => {
  const server = await serve(writeConfig(scratchFolder(), CONFIG), {
    ...(await postgresStores()),
    PERDURE_LOG_LEVEL: "warn",
  });
  await startSleepers(server, 10, 10);
  const before = await memoryOf(server);
  await startSleepers(server, TASKS, TASKS + 10);
  const after = await memoryOf(server);
  // The first burst also grows the heap's young generation and compiles code. The second shows what sleepers themselves add.
  await startSleepers(server, TASKS, 2 * TASKS + 10);
  console.log(JSON.stringify({ tasks: TASKS, before, after, afterAsManyAgain: await memoryOf(server) }));
});
