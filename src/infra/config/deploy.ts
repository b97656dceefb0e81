import { sha256 } from "../../domain/core/digest.ts";
import { messageOf } from "../../domain/core/errors.ts";
import type { Redaction } from "../../domain/redaction/redaction.ts";
import type { Embedder } from "../../runtime/memory/ports.ts";
import type { Channel } from "../../runtime/notifications/sender.ts";
import type { DeployedModel, DeployedTool, Deployment } from "../../runtime/task/deployment.ts";
import { traced } from "../core/user-code.ts";
import { embedAt, embedBy } from "../memory/embedder.ts";
import { channelTo } from "../notifications/channels.ts";
import { endpointOf } from "../providers/address.ts";
import { viaEndpoint, viaFunction } from "../providers/endpoint.ts";
import { following } from "../providers/script.ts";
import type { Discovery } from "../tools/mcp/servers.ts";
import { deployTrigger } from "../triggers/config.ts";
import { findBwrap } from "../workspaces/sandbox.ts";
import { deployAudit } from "./audit-schema.ts";
import { deployAgent, isBuiltin, modelsFrom, toolNamesOf } from "./deploy-agent.ts";
import { BUILTINS, builtinTool, configuredTool, mcpTool, mcpToolName, unsandboxed } from "./deploy-tools.ts";
import { dangling, splitToolName } from "./references.ts";
import type { AgentEntry, ModelEntry, Settings } from "./schema.ts";
import { recompile } from "./schemas.ts";
import { capsIn } from "./spend-schema.ts";
import { nearest } from "./suggestions.ts";

export type Environment = Record<string, string | undefined>;

/** Turns checked settings into what the runtime runs. An entry that cannot be built is reported and left out. */
export function deploy(
  settings: Settings,
  environment: Environment,
  folder: string,
  discovery: Discovery,
  generatedSecrets: readonly string[],
): { deployment: Deployment; problems: string[] } {
  const problems: string[] = [];
  const each = <Entry, Built>(
    kind: string,
    entries: Record<string, Entry>,
    build: (entry: Entry, name: string) => Built,
  ) => {
    const built = new Map<string, Built>();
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
    ...Object.keys(BUILTINS).map((name) => [name, builtinTool(name)] as const),
    ...each("tools", settings.tools, (tool, name) => configuredTool(tool, name, settings.limits)),
  ]);
  const { expand, expandTool } = addMcpTools(settings, discovery, tools, problems);
  const waiting = new Map<string, string>();
  const built = each("agents", settings.agents, (agent, name) => {
    const entry = withoutSecrets(agent, audit.redaction);
    const reason = awaitedServer(agent, discovery);
    if (reason === undefined) return deployAgent(name, entry, { settings, folder, tools, expand });
    waiting.set(name, reason);
    const { definition, code } = deployAgent(name, entry, { settings, folder, tools, expand: (tool) => [tool] });
    const awaitedTools = toolNamesOf(agent).all;
    const lanes = new Map([...code.lanes].map(([priority, lane]) => [priority, { ...lane, awaitedTools }]));
    return { definition: { ...definition, awaitedTools }, code: { ...code, lanes } };
  });
  const agents = new Map([...built].map(([name, { definition }]) => [name, definition]));
  const code = new Map([...built].map(([name, agent]) => [name, agent.code]));

  // The sandbox belongs to this machine, so it is in no agent's version.
  const shell = isBuiltin("shell", settings) ? tools.get("shell") : undefined;
  const hasSandbox = [...code.values()].some(({ workspace }) => workspace) && findBwrap(environment) !== undefined;
  if (shell && !hasSandbox) tools.set("shell", unsandboxed(shell, settings.tools.shell?.approval !== undefined));
  const triggers = each("triggers", settings.triggers, (trigger) => deployTrigger(trigger, folder));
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
  const embedder = each("memory", settings.memory.embedder ? { embedder: settings.memory.embedder } : {}, (given) =>
    deployEmbedder(given, environment),
  ).get("embedder");
  const memory = {
    embedder,
    spaces: new Map(Object.entries(settings.memory.spaces)),
    timeZone: settings.memory.timeZone,
  };
  const spend = { caps, timeZone: settings.spend.timeZone };
  return {
    deployment: {
      models,
      tools,
      agents,
      waiting,
      expandTool,
      code,
      triggers,
      channels,
      spend,
      memory,
      audit,
      modelSettings: new Map([...models.keys()].map((name) => [name, modelsFrom(name, settings)])),
      compile: recompile,
    },
    problems,
  };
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

function deployEmbedder(given: NonNullable<Settings["memory"]["embedder"]>, environment: Environment): Embedder {
  const { model, dimensions, price, embed } = given;
  return {
    // Vectors that are stored in another way get another name, and are then made again.
    name: sha256(JSON.stringify([model, dimensions, "rotated"])).slice(0, 12),
    model,
    price: price ? { ...price, output: 0 } : null,
    embed: embed
      ? embedBy(traced("the embedder", (texts, signal) => embed(texts, { signal })))
      : embedAt(endpointOf(given, environment), model, dimensions),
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
function awaitedServer(agent: AgentEntry, discovery: Discovery): string | undefined {
  const servers = toolNamesOf(agent).all.flatMap((name) => splitToolName(name).server ?? []);
  return servers
    .map((server) => discovery.get(server) ?? `The MCP server ${server} has not been asked yet.`)
    .find((found) => typeof found === "string");
}
