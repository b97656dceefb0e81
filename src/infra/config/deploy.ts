import { messageOf } from "../../domain/core/errors.ts";
import type { Scrub } from "../../domain/redaction/redaction.ts";
import { scrubber } from "../../domain/redaction/secrets.ts";
import type { DeployedTool, Deployment } from "../../runtime/tools/deployment.ts";
import type { Environment } from "../core/environment.ts";
import { nearest, unknownNames } from "../core/suggestions.ts";
import type { Discovery } from "../tools/mcp/servers.ts";
import { recompile } from "./compile-schema.ts";
import { deployAgent, modelsFrom, toolNamesOf } from "./deploy-agent.ts";
import { deployModel } from "./deploy-model.ts";
import { builtinTool, configuredTool, mcpTool, mcpToolName } from "./deploy-tools.ts";
import { builtinsOf, type DeployContext } from "./feature.ts";
import { secretsIn } from "./find-secrets.ts";
import { splitToolName } from "./references.ts";
import type { AgentEntry, Settings } from "./schema.ts";
import { pathOfAgent } from "./schema.ts";

/** Turns checked settings into what the runtime runs. An entry that cannot be built is reported and left out. */
export function deploy(
  settings: Settings,
  environment: Environment,
  folder: string,
  discovery: Discovery,
  generatedSecrets: readonly string[],
): { deployment: Deployment; problems: string[] } {
  const problems: string[] = [];
  const each: DeployContext["each"] = (kind, entries, build) => {
    const built = new Map<string, ReturnType<typeof build>>();
    for (const [name, entry] of Object.entries(entries)) {
      try {
        built.set(name, build(entry, name));
      } catch (error) {
        problems.push(`${typeof kind === "string" ? `${kind}.${name}` : kind(name, entry)}: ${messageOf(error)}`);
      }
    }
    return built;
  };
  const secrets = [...generatedSecrets, ...secretsIn(settings, environment)];
  const scrub = scrubber(secrets);
  const models = each("models", settings.models, (model) => deployModel(model, environment, folder));
  const tools = new Map([
    ...Object.keys(builtinsOf(settings)).map((name) => [name, builtinTool(name, settings)] as const),
    ...each("tools", settings.tools, (tool, name) => configuredTool(tool, name, settings)),
  ]);
  const { expand, expandTool } = addMcpTools(settings, discovery, tools, problems);
  const waiting = new Map<string, string>();
  const built = each(pathOfAgent, settings.agents, (agent, name) => {
    const entry = withoutSecrets(agent, scrub);
    const reason = awaitedServer(agent, settings, discovery);
    if (reason === undefined) return deployAgent(name, entry, { settings, folder, tools, expand });
    waiting.set(name, reason);
    const { definition, code } = deployAgent(name, entry, { settings, folder, tools, expand: (tool) => [tool] });
    const awaitedTools = toolNamesOf(agent, settings).all;
    const byPriority = new Map(
      [...code.byPriority].map(([priority, variant]) => [priority, { ...variant, awaitedTools }]),
    );
    return { definition: { ...definition, awaitedTools }, code: { ...code, byPriority } };
  });
  const agents = new Map([...built].map(([name, { definition }]) => [name, definition]));
  const code = new Map([...built].map(([name, agent]) => [name, agent.code]));

  const modelSettings = new Map([...models.keys()].map((name) => [name, modelsFrom(name, settings)]));
  const base = { models, modelSettings, tools, agents, waiting, expandTool, code, compile: recompile };
  const added = settings.features.map((feature) =>
    feature.deploy?.({ settings, environment, folder, secrets, each, tools, code }),
  );
  return { deployment: Object.assign(base, ...added), problems };
}

/** An agent's definition is stored in the log, so its prompts must hold no secret. */
function withoutSecrets(agent: AgentEntry, scrub: Scrub): AgentEntry {
  return {
    ...agent,
    stages: agent.stages.map((stage) => ({ ...stage, instructions: scrub(stage.instructions) })),
    preamble: scrub(agent.preamble),
    instructions: agent.instructions && scrub(agent.instructions),
    persona: agent.persona && scrub(agent.persona),
  };
}

/** Adds each MCP server's tools. Returns functions that expand a name such as `files.*` to deployed names. */
function addMcpTools(settings: Settings, discovery: Discovery, tools: Map<string, DeployedTool>, problems: string[]) {
  const offered = new Map<string, string[]>();
  for (const [server, found] of discovery) {
    const address = settings.mcpServers[server];
    if (!address || typeof found === "string") continue;
    offered.set(
      server,
      found.map(({ name }) => name),
    );
    problems.push(
      ...unknownNames(`mcpServers.${server}.tools`, "tool", Object.keys(address.tools), offered.get(server) ?? []),
    );
    for (const tool of found) {
      try {
        const deployed = mcpTool(server, tool, address);
        if (tools.has(deployed.spec.name)) throw new Error(`another tool is named ${deployed.spec.name}`);
        tools.set(deployed.spec.name, deployed);
      } catch (error) {
        problems.push(`mcpServers.${server}.tools.${tool.name}: ${messageOf(error)}`);
      }
    }
  }
  const expandTool = (name: string): string[] | undefined => {
    const { server, tool } = splitToolName(name);
    if (server === undefined) return [name];
    const known = offered.get(server);
    if (tool === "*") return known?.map((each) => mcpToolName(server, each));
    return known?.includes(tool) ? [mcpToolName(server, tool)] : undefined;
  };
  const expand = (name: string): string[] => {
    const names = expandTool(name);
    if (names) return names;
    const { server = "", tool } = splitToolName(name);
    if (tool === "*") return [];
    throw new Error(`the MCP server ${server} has no tool "${tool}". ${nearest(tool, offered.get(server) ?? [])}`);
  };
  return { expand, expandTool };
}

/** Returns the reason if the agent still waits for an MCP server to list its tools. */
function awaitedServer(agent: AgentEntry, settings: Settings, discovery: Discovery): string | undefined {
  const servers = toolNamesOf(agent, settings).all.flatMap((name) => splitToolName(name).server ?? []);
  return servers
    .map((server) => discovery.get(server) ?? `The MCP server ${server} has not been asked yet.`)
    .find((found) => typeof found === "string");
}
