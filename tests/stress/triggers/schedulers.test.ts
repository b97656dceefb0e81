import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { DAY_MS } from "../../../src/domain/core/zone.ts";
import { sleep, times } from "../../support/async.ts";
import { metricsOf } from "../../support/cluster.ts";
import { serve, writeConfig } from "../../support/process.ts";
import { scratchFolder, scratchStores } from "../../support/scratch.ts";
import { deliver, historyOf, onTrigger, runsOf, SECRET } from "../../support/triggers.ts";

const CONFIG = `
const run = { agent: "agent", goal: "Go." };
export default {
  models: { default: { complete: async () => ({ choices: [{ message: { content: "Done." } }] }) } },
  agents: { agent: { instructions: "Go." } },
  triggers: {
    tick: { ...run, cron: "* * * * * *", missed: "all", overlap: "allow", continuity: false },
    hook: { ...run, webhook: { secret: "${SECRET}" } },
    batched: { ...run, webhook: { secret: "${SECRET}" }, batch: { count: 3, window: "1s" } },
  },
  auth: { tokens: [{ token: "admin", actor: "admin", roles: ["admin"] }] },
};`;

const SKEW = `
const Real = Date;
const now = () => Real.now() + Number(process.env.SKEW_MS);
globalThis.Date = new Proxy(Real, {
  construct: (_target, args) => (args.length > 0 ? new Real(...args) : new Real(now())),
  get: (_target, key) => (key === "now" ? now : Real[key]),
});`;

test("three schedulers, two of them a day off, killed at random: one task for each instant and each delivery id", {
  timeout: 180_000,
}, async () => {
  const folder = writeConfig(scratchFolder(), CONFIG);
  writeFileSync(join(folder, "skew.mjs"), SKEW);
  const stores = await scratchStores();
  const start = (n) =>
    serve(folder, { ...stores, NODE_OPTIONS: "--import ./skew.mjs", SKEW_MS: String((n - 1) * DAY_MS) });
  const began = Date.now();
  const servers = await Promise.all(times(3, start));
  let killing = true;
  let sent = 0;
  const send = async () => {
    for (; killing; sent++) {
      for (const name of ["hook", "batched"]) {
        // Each is sent until it is taken, and to two servers at once.
        const until2xx = async (n) => {
          while ((await deliver(servers[n++ % 3].api, name, `id${sent}`, { n: sent }).catch(() => ({}))).status !== 200)
            await sleep(20);
        };
        await Promise.all([until2xx(sent), until2xx(sent + 1)]);
      }
      await sleep(100);
    }
  };
  const sending = send();
  for (let kills = 0; kills < 6; kills++) {
    await sleep(300 + Math.random() * 900);
    const leads = await Promise.all(
      servers.map(async ({ api }) => (await metricsOf(api))['perdure_leader{role="scheduler"}']),
    );
    const victim = leads.includes(1) ? leads.indexOf(1) : kills % 3;
    servers[victim].child.kill("SIGKILL");
    servers[victim] = await start(victim);
  }
  killing = false;
  await sending;

  const { api } = servers[0];
  await onTrigger(api, "pause", "tick");
  const firings = (await historyOf(api, "tick")).filter(({ type }) => type === "TriggerFired");
  const instants = firings.map(({ instant }) => Date.parse(instant));
  expect(instants).toEqual(instants.map((_, n) => instants[0] + n * 1000));
  expect([instants.length > 5, instants[0] > began, instants.at(-1) <= Date.now()]).toEqual([true, true, true]);
  // A run is made after its firing is logged.
  await expect
    .poll(async () => (await runsOf(api, "tick")).map(({ id }) => id))
    .toEqual(firings.map(({ taskId }) => taskId));
  for (const name of ["hook", "batched"]) {
    const delivered = async () =>
      (await runsOf(api, name)).flatMap(({ briefing }) => briefing.map(({ value }) => value.n)).sort((a, b) => a - b);
    await expect.poll(delivered, { interval: 200 }).toEqual(times(sent, (n) => n));
  }
});
