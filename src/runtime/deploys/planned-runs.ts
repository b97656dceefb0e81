/** How a deploy affects the tasks that triggers and follow-ups have yet to start. */

import { counted } from "../../domain/core/text.ts";
import type { AffectedRuns } from "../../domain/deploys/impact.ts";
import type { Touches } from "../../domain/deploys/outline.ts";
import type { Log } from "../log/log.ts";
import type { Deployment } from "../tools/deployment.ts";
import { triggerStreams } from "../triggers/dependencies.ts";

/** What the read models know of work that has no task yet. */
export interface PlannedRuns {
  triggers: { stream: string; name: string; tenantRef: string | null; deliveries: number }[];
  followUps: { agent: string; tenantRef: string | null; count: number }[];
}

export async function affectedRuns(
  log: Log,
  { triggers, followUps }: PlannedRuns,
  next: Deployment,
  touches: Touches,
): Promise<AffectedRuns[]> {
  const isRemoved = (agent: string) =>
    !next.agents.has(agent) && (touches(`agent ${agent}`) || touches(`workflow ${agent}`));
  const streams = triggerStreams({ log, clock: log.clock }, undefined);
  const affected: AffectedRuns[] = [];
  for (const { stream, name, tenantRef, deliveries } of triggers) {
    const trigger = await log.unlessDamaged(() => streams.triggers.load(stream));
    if (!trigger || trigger.removed) continue;
    const { fromConfig, agent } = trigger.rules;
    const tenant = await log.tenantName(tenantRef);
    const add = (reason: string) => affected.push({ of: "trigger", name, tenant, reason });
    if (fromConfig && deliveries > 0 && next.triggers.get(name)?.tenant !== tenant)
      add(`It would be removed, and ${counted(deliveries, "waiting run")} dropped.`);
    else if (!fromConfig && isRemoved(agent)) add(`It could start no run, since the config lacks its agent ${agent}.`);
  }
  for (const { agent, tenantRef, count } of followUps.filter(({ agent }) => isRemoved(agent))) {
    const reason = `${counted(count, "open follow-up")} would fail when due, since the config lacks the agent.`;
    affected.push({ of: "follow-ups", name: agent, tenant: await log.tenantName(tenantRef), reason });
  }
  return affected;
}
