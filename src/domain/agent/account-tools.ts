/**
 * An MCP server that lists its tools only to a caller with credentials may have other tools for each account. So an
 * agent version only names them, and each task logs those of its own account in `ToolsListed`.
 */

import type { ContentOf, EventOf, TaskEvent } from "../task/events.ts";
import type { Command, Task } from "../task/task.ts";
import { isNamedBy, stricterEffect, stricterRule, type ToolSpec } from "../task/tool-rules.ts";
import type { AgentDefinition } from "./definition.ts";

export type AccountTools = NonNullable<AgentDefinition["accountTools"]>[number];
export type ToolList = EventOf<"ToolsListed">;
export type Listed = ContentOf<"ToolsListed">;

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

export const covers = ({ data }: ToolList, { names }: AccountTools): boolean =>
  names.every((name) => isNamedBy(data.names, name));

/** Gives each tool that was in the earlier list too the stricter of its two sets of rules. */
export function noLaxerThan(earlier: ToolList | undefined, listed: Listed): Listed {
  const before = new Map(earlier?.content?.tools.map((tool) => [tool.name, tool]));
  const tools = listed.tools.map((tool) => {
    const { effect, approval, approvalCode } = before.get(tool.name) ?? tool;
    return {
      ...tool,
      effect: stricterEffect(effect, tool.effect),
      approval: stricterRule(approval, tool.approval),
      approvalCode: approvalCode ?? tool.approvalCode,
    };
  });
  return { ...listed, tools };
}

/** `asker` is the task as it was when it asked. */
export function recordToolList(asker: Task, { server, names }: AccountTools, content: Listed): Command {
  const data = {
    ...{ server, names, agentVersion: asker.agentVersion, step: asker.model.steps },
    lacked: names.filter((name) => !content.tools.some((tool) => isNamedBy([name], tool.name))),
    strayRules: content.strayRules,
    unusable: content.leftOut.length,
  };
  return ({ lifecycle }) => (lifecycle.ending ? [] : [{ type: "ToolsListed", data, content }]);
}
