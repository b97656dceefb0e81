/**
 * An MCP server that lists its tools only to a caller with credentials may have other tools for each account. So an
 * agent version only names them, and each task logs those of its own account in `ToolsListed`.
 */

import type { EventOf, TaskEvent } from "../task/events.ts";
import { isNamedBy, type ToolSpec } from "../task/tool-rules.ts";
import type { AgentDefinition } from "./definition.ts";

export type ToolList = EventOf<"ToolsListed">;

/** By the server, the revision of its latest `ToolsListed`. */
export type ToolLists = ReadonlyMap<string, number>;

export const NO_TOOL_LISTS: ToolLists = new Map();

export function evolveToolLists(lists: ToolLists, event: TaskEvent): ToolLists {
  return event.type === "ToolsListed" ? new Map(lists).set(event.data.server, event.revision) : lists;
}

/** This function is frozen, like `applyVariation`, because logged requests point into its result. */
export function withAccountTools(agent: AgentDefinition, lists: readonly ToolList[]): AgentDefinition {
  if (!agent.accountTools) return agent;
  const tools = new Map<string, ToolSpec>(agent.tools.map((tool) => [tool.name, tool]));
  const added: string[] = [];
  for (const { server, names } of agent.accountTools)
    for (const tool of lists.find(({ data }) => data.server === server)?.content?.tools ?? []) {
      if (tools.has(tool.name) || !isNamedBy(names, tool.name)) continue;
      tools.set(tool.name, tool);
      added.push(tool.name);
    }
  const stages = agent.stages.map((stage) => ({
    ...stage,
    tools: [...stage.tools, ...added.filter((name) => isNamedBy(stage.tools, name))],
  }));
  return { ...agent, tools: [...tools.values()], stages };
}

/** Whether a task of the agent gets that tool, if its account has it. */
export function mayBeListed({ accountTools = [] }: AgentDefinition, tool: string): boolean {
  return accountTools.some(({ names }) => isNamedBy(names, tool));
}
