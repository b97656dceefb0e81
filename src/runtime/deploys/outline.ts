import { type AgentDefinition, providerOf } from "../../domain/agent/definition.ts";
import { sha256 } from "../../domain/core/digest.ts";
import { canonicalJson } from "../../domain/core/json.ts";
import type { Outline } from "../../domain/deploys/outline.ts";
import type { ToolSpec } from "../../domain/task/tool-rules.ts";
import type { AgentCode } from "../agent/deployment.ts";
import type { Deployment } from "../tools/deployment.ts";

export function outlineOf({ tools, servers, models, modelSettings, agents, code, triggers }: Deployment): Outline {
  const outline: Outline = {};
  const add = (part: string, aspects: object) => {
    const given = Object.entries(aspects).filter(([, value]) => value !== undefined);
    outline[part] = Object.fromEntries(given.map(([name, value]) => [name, sha256(canonicalJson(value)).slice(0, 16)]));
  };
  for (const [name, { spec }] of tools) {
    const { description, parameters: input, effect, approval, approvalCode, auditFields } = spec;
    add(`tool ${name}`, { description, input, effect, approval: [approval, approvalCode], auditFields });
  }
  for (const [name, { rules, credentials }] of servers) add(`MCP server ${name}`, { rules, credentials });
  for (const [name, [settings]] of modelSettings) {
    if (settings)
      add(`model ${name}`, {
        ...settings,
        provider: [providerOf(settings), models.get(name)?.isFixed ?? false],
        credentials: models.get(name)?.credentials,
      });
  }
  for (const [name, agent] of agents) add(partOf(agent), aspectsOf(agent, code.get(name)));
  for (const [name, { tenant }] of triggers) add(`trigger ${name}`, { tenant });
  return outline;
}

export const partOf = ({ name, workflow }: AgentDefinition): string => `${workflow ? "workflow" : "agent"} ${name}`;

/** A tool that only its task knows changes with its server's rules. */
export const partOfTool = (name: string, pinned: ToolSpec | undefined): string =>
  pinned?.origin ? `MCP server ${pinned.origin.server}` : `tool ${name}`;

function aspectsOf(agent: AgentDefinition, code: AgentCode | undefined): object {
  const { system, instructionsAt, workflow, stages, ...rest } = agent;
  const answers = [...(code?.answers ?? [])];
  return {
    ...rest,
    ...workflow,
    instructions: [system, ...stages.map((stage) => stage.system)],
    stages: stages.map(({ system, ...stage }) => stage),
    checks: answers.flatMap(([stage, { checks, nextSource }]) =>
      checks.size > 0 || nextSource ? [[stage, [...checks.keys()], nextSource ?? null]] : [],
    ),
    lanes: [...(code?.byPriority ?? [])].map(([priority, { models }]) => [priority, models]),
  };
}
