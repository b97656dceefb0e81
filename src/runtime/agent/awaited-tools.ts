import type { AgentDefinition } from "../../domain/agent/definition.ts";
import { PerdureError } from "../../domain/core/errors.ts";
import type { Deployment } from "../tools/deployment.ts";

/**
 * Completes an agent version with the tools of its MCP servers, taking nothing else from a later config. It gives
 * undefined if the version awaits no tools, or they are still not known.
 */
export function withAwaitedTools(
  { awaitedTools, ...agent }: AgentDefinition,
  { tools, expandTool, accountToolsAmong }: Deployment,
): AgentDefinition | undefined {
  if (!awaitedTools?.every(expandTool)) return undefined;
  const expand = (names: string[]) => [...new Set(names.flatMap((name) => expandTool(name) ?? []))];
  const specOf = (name: string) => agent.tools.find((spec) => spec.name === name) ?? tools.get(name)?.spec ?? [];
  const caps = agent.budget.caps.flatMap(({ tool, calls }) => expand([tool]).map((each) => ({ tool: each, calls })));
  return {
    ...agent,
    ...accountToolsAmong(awaitedTools),
    tools: expand([...awaitedTools, ...agent.tools.map(({ name }) => name)]).flatMap(specOf),
    budget: { ...agent.budget, caps },
    stages: agent.stages.map((stage) => ({ ...stage, tools: expand(stage.tools) })),
  };
}

/** A dry run or an upgrade does not wait for a server, and without the server's tools it would be of no worth. */
export function requireToolsKnown(agent: AgentDefinition, deployment: Deployment): void {
  if (!agent.awaitedTools || withAwaitedTools(agent, deployment)) return;
  const reason = deployment.waiting.get(agent.name) ?? "";
  throw new PerdureError("UNAVAILABLE", `The tools of the agent ${agent.name} are not known yet. ${reason}`.trim());
}
