import { messageOf } from "../../domain/core/errors.ts";
import type { Redaction } from "../../domain/redaction/redaction.ts";
import type { DeployedModel } from "../../runtime/agent/deployment.ts";
import type { Channel } from "../../runtime/notifications/sender.ts";
import type { DeployedTool, Deployment } from "../../runtime/tools/deployment.ts";
import type { Environment } from "../core/environment.ts";
import { dangling, nearest } from "../core/suggestions.ts";
import { traced } from "../core/user-code.ts";
import { channelTo } from "../notifications/channels.ts";
import { endpointOf } from "../providers/address.ts";
import { viaEndpoint, viaFunction } from "../providers/endpoint.ts";
import { following } from "../providers/script.ts";
import type { Discovery } from "../tools/mcp/servers.ts";
import { deployAudit } from "./audit-schema.ts";
import { deployAgent, modelsFrom, toolNamesOf } from "./deploy-agent.ts";
import { builtinTool, configuredTool, mcpTool, mcpToolName } from "./deploy-tools.ts";
import { builtinsOf, type DeployContext } from "./feature.ts";
import { splitToolName } from "./references.ts";
import type { AgentEntry, ModelEntry, Settings } from "./schema.ts";
import { recompile } from "./schemas.ts";
import { capsIn } from "./spend-schema.ts";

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
        problems.push(`${kind}.${name}: ${messageOf(error)}`);
      }
    }
    return built;
  };
  const audit = deployAudit(settings, environment, folder, generatedSecrets);
  const models = each("models", settings.models, (model) => deployModel(model, environment));
  const tools = new Map([
    ...Object.keys(builtinsOf(settings)).map((name) => [name, builtinTool(name, settings)] as const),
    ...each("tools", settings.tools, (tool, name) => configuredTool(tool, name, settings)),
  ]);
  const { expand, expandTool } = addMcpTools(settings, discovery, tools, problems);
  const waiting = new Map<string, string>();
  const built = each("agents", settings.agents, (agent, name) => {
    const entry = withoutSecrets(agent, audit.redaction);
    const reason = awaitedServer(agent, settings, discovery);
    if (reason === undefined) return deployAgent(name, entry, { settings, folder, tools, expand });
    waiting.set(name, reason);
    const { definition, code } = deployAgent(name, entry, { settings, folder, tools, expand: (tool) => [tool] });
    const awaitedTools = toolNamesOf(agent, settings).all;
    const lanes = new Map([...code.byPriority].map(([priority, lane]) => [priority, { ...lane, awaitedTools }]));
    return { definition: { ...definition, awaitedTools }, code: { ...code, byPriority: lanes } };
  });
  const agents = new Map([...built].map(([name, { definition }]) => [name, definition]));
  const code = new Map([...built].map(([name, agent]) => [name, agent.code]));

  const channels = each(
    "notifications",
    settings.notifications,
    (channel): Channel => ({
      topics: channel.on,
      agents: channel.agents ?? null,
      withText: channel.text,
      send: channelTo(channel),
    }),
  );
  const caps = [
    ...capsIn(null, settings.spend),
    ...Object.entries(settings.agents).flatMap(([name, agent]) => capsIn(name, agent.spend)),
  ];
  const spend = { caps, timeZone: settings.spend.timeZone };
  const modelSettings = new Map([...models.keys()].map((name) => [name, modelsFrom(name, settings)]));
  const base = {
    models,
    modelSettings,
    tools,
    agents,
    waiting,
    expandTool,
    code,
    channels,
    spend,
    audit,
    compile: recompile,
  };
  const added = settings.features.map((feature) =>
    feature.deploy?.({ settings, environment, folder, each, tools, code }),
  );
  return { deployment: Object.assign(base, ...added), problems };
}

function deployModel(model: ModelEntry, environment: Environment): DeployedModel {
  const limits = { timeoutMs: model.timeout, retries: model.retries, concurrency: model.concurrency ?? null };
  const complete = model.complete ?? (model.script && following(model.script));
  if (complete) return { ...limits, complete: viaFunction(traced("a model's complete", complete)) };
  return { ...limits, complete: viaEndpoint(endpointOf(model, environment)) };
}

/** An agent's definition is logged. */
function withoutSecrets(agent: AgentEntry, { secrets }: Redaction): AgentEntry {
  if (!secrets) return agent;
  const stages = agent.stages.map((stage) => ({ ...stage, instructions: secrets(stage.instructions) }));
  return {
    ...agent,
    stages,
    preamble: secrets(agent.preamble),
    instructions: agent.instructions && secrets(agent.instructions),
    persona: agent.persona && secrets(agent.persona),
  };
}

/** Adds each MCP server's tools. Gives what a name in an agent's `tools` stands for. */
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
      ...dangling(`mcpServers.${server}.tools`, "tool", Object.keys(address.tools), offered.get(server) ?? []),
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

/** Why an agent's tools are not all known yet, if they are not. */
function awaitedServer(agent: AgentEntry, settings: Settings, discovery: Discovery): string | undefined {
  const servers = toolNamesOf(agent, settings).all.flatMap((name) => splitToolName(name).server ?? []);
  return servers
    .map((server) => discovery.get(server) ?? `The MCP server ${server} has not been asked yet.`)
    .find((found) => typeof found === "string");
}
