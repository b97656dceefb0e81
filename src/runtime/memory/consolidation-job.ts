import { LRUCache } from "lru-cache";
import { nextCronInstant } from "../../domain/core/cron.ts";
import type { Instant } from "../../domain/core/time.ts";
import { type Job, SCHEDULER } from "../cluster/scheduler.ts";
import { upTo } from "../core/cache-size.ts";
import type { Clock } from "../core/clock.ts";
import type { Keyring } from "../log/keyring.ts";
import type { Log } from "../log/log.ts";
import type { Deployment } from "../tools/deployment.ts";
import type { Consolidator } from "./consolidation.ts";
import type { Memories } from "./memories.ts";

interface JobDeps {
  log: Log;
  keyring: Keyring;
  memories: Memories;
  deployment: () => Deployment;
  clock: Clock;
}

/** Consolidates each agent's memories on its schedule, one tenant at a time. */
export function consolidationJob(
  { deployment, clock, memories, keyring, log }: JobDeps,
  consolidatorIn: (tenantRef: string | null) => Consolidator,
): Job {
  /** When the last finished run is known to have begun, which spares reading every tenant's stream in each round. */
  const begun = new LRUCache<string, Instant>(upTo(100_000));
  const isDue = (cron: string, since: Instant | undefined) =>
    since === undefined || (nextCronInstant(cron, deployment().memory.timeZone, since) ?? Infinity) <= clock.now();

  async function runIfDue(tenantRef: string | null, agent: string, cron: string): Promise<void> {
    const key = `${tenantRef} ${agent}`;
    if (!isDue(cron, begun.get(key))) return;
    const isErased = await log.isErased({ subjectRef: tenantRef });
    const last = isErased ? undefined : await consolidatorIn(tenantRef).last(agent);
    begun.set(key, isErased ? clock.now() : last?.finishedAt ? last.startedAt : undefined);
    if (isDue(cron, begun.get(key))) await consolidatorIn(tenantRef).run(agent, SCHEDULER);
  }

  return {
    name: "consolidate memory",
    everyMs: 10_000,
    async run(stopping) {
      await keyring.destroyItemKeys(await memories.index.lingeringKeys());
      const failures: unknown[] = [];
      for (const [agent, { memory }] of deployment().code) {
        const cron = memory?.consolidation?.cron;
        if (cron === undefined) continue;
        for (const tenantRef of [null, ...(await memories.index.tenants())]) {
          if (stopping.aborted) return;
          await log.unlessDamaged(() => runIfDue(tenantRef, agent, cron)).catch((error) => failures.push(error));
        }
      }
      if (failures.length > 0) throw failures[0];
    },
  };
}
