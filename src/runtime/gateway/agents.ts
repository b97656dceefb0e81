import { LRUCache } from "lru-cache";
import type { AgentDefinition } from "../../domain/agent/definition.ts";
import { importedAgent } from "../../domain/forks/import.ts";
import type { StarterDeps } from "../agent/starter.ts";
import type { Upstream } from "../completions/relay.ts";

declare module "../tools/deployment.ts" {
  interface Deployment {
    gateway: { idleMs: number };
  }
}

const newAgents = () => new LRUCache<string, AgentDefinition>({ max: 500 });

/** The version holds only structure, as an import's does. Equal ones are one object, which is registered once. */
export async function observedAgent(
  { log, deployment, versions }: StarterDeps,
  name: string,
  { settings }: Upstream,
  toolNames: string[],
) {
  const { agents, gateway } = deployment();
  const made = importedAgent(log.domain.features, name, { toolNames, steps: 0 }, [settings], agents.get(name));
  const unlimited = {
    ...made,
    idleMs: gateway.idleMs,
    budget: { ...made.budget, limits: { ...made.budget.limits, steps: null } },
  };
  const known = log.shared.get(newAgents);
  const key = JSON.stringify(unlimited);
  const definition = known.get(key) ?? unlimited;
  known.set(key, definition);
  return { definition, agentVersion: await versions.register(definition) };
}
