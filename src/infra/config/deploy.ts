import { messageOf } from "../../domain/core/errors.ts";
import type { Scrub } from "../../domain/redaction/redaction.ts";
import { scrubber } from "../../domain/redaction/secrets.ts";
import type { Deployment } from "../../runtime/tools/deployment.ts";
import type { Environment } from "../core/environment.ts";
import type { Discovery } from "../tools/mcp/servers.ts";
import { recompile } from "./compile-schema.ts";
import { deployAgent, modelsFrom, toolNamesOf } from "./deploy-agent.ts";
import { deployMcpServers } from "./deploy-mcp.ts";
import { deployModel } from "./deploy-model.ts";
import { builtinTool, configuredTool } from "./deploy-tools.ts";
import { builtinsOf, type DeployContext } from "./feature.ts";
import { secretsIn } from "./find-secrets.ts";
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
  const { expand, awaitedServer, ...ofServers } = deployMcpServers(settings, discovery, tools, problems);
  const waiting = new Map<string, string>();
  const built = each(pathOfAgent, settings.agents, (agent, name) => {
    const names = toolNamesOf(agent, settings).all;
    const reason = awaitedServer(names);
    const context = { settings, folder, tools, expand: reason === undefined ? expand : (tool: string) => [tool] };
    const { definition, code } = deployAgent(name, withoutSecrets(agent, scrub), context);
    if (reason !== undefined) waiting.set(name, reason);
    const later = reason === undefined ? ofServers.accountToolsAmong(names) : { awaitedTools: names };
    const byPriority = new Map([...code.byPriority].map(([priority, variant]) => [priority, { ...variant, ...later }]));
    return { definition: { ...definition, ...later }, code: { ...code, byPriority } };
  });
  const agents = new Map([...built].map(([name, { definition }]) => [name, definition]));
  const code = new Map([...built].map(([name, agent]) => [name, agent.code]));

  const modelSettings = new Map([...models.keys()].map((name) => [name, modelsFrom(name, settings)]));
  const base = { models, modelSettings, tools, agents, waiting, ...ofServers, code, compile: recompile };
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
