import { expect, test } from "vitest";
import { sleep, times } from "../../support/async.ts";
import { untilLeading } from "../../support/cluster.ts";
import { serve } from "../../support/process.ts";
import { eventStoreStores, postgresStores } from "../../support/scratch.ts";
import { effectsOf, shopFolder } from "../../support/shop.ts";

const ROUNDS = 5;
const TASKS = 20;
const LEASE_MS = 5000;

/** The victim holds every task and leads the projector. Gives how long the survivor took to claim the last task, and to answer a list. */
async function failOver(signal, log) {
  const folder = shopFolder();
  const stores = {
    ...(await (log === "eventstore" ? eventStoreStores() : postgresStores())),
    SHOP_WORKER: `{"lease": "${LEASE_MS}ms"}`,
  };
  const victim = await serve(folder, stores);
  await untilLeading(victim.api, "projector");
  const ids = await Promise.all(times(TASKS, () => victim.api.start({ context: { slow: { reserve: 600_000 } } })));
  await expect.poll(() => ids.every((id) => effectsOf(folder, id).includes("reserve"))).toBe(true);
  const survivor = await serve(folder, stores);
  await sleep(Math.random() * LEASE_MS * 0.25);

  const struckAt = Date.now();
  victim.child.kill(signal);
  await survivor.api.start({ agent: "chat" });
  await expect.poll(() => survivor.api.query("{ tasks { totalCount } }")).toEqual({ tasks: { totalCount: TASKS + 1 } });
  const listMs = Date.now() - struckAt;
  await expect.poll(() => ids.every((id) => effectsOf(folder, id).length === 3)).toBe(true);
  const claims = await Promise.all(ids.map((id) => survivor.api.fields(id, "events { nodes { type at } }")));
  const claimedAt = claims.map(({ events }) =>
    Date.parse(events.nodes.findLast(({ type }) => type === "TaskClaimed").at),
  );
  for (const { child } of [victim, survivor]) child.kill("SIGKILL");
  return { claimMs: Math.max(...claimedAt) - struckAt, listMs };
}

const cases = ["postgres", "eventstore"].flatMap((log) => ["SIGKILL", "SIGSTOP"].map((signal) => [signal, log]));

// A measurement: it reports times and judges none. `npm run measure` runs it, and `npm test` does not.
test.each(cases)("failover after %s, with the log in %s", { timeout: 300_000 }, async (signal, log) => {
  const rounds = [];
  while (rounds.length < ROUNDS) rounds.push(await failOver(signal, log));
  const sorted = (key) => rounds.map((round) => round[key]).sort((a, b) => a - b);
  console.log(JSON.stringify({ signal, log, leaseMs: LEASE_MS, claimMs: sorted("claimMs"), listMs: sorted("listMs") }));
});
