import { SDK_PARAMS } from "../ai-sdk/options.ts";
import { unknownNames } from "../core/suggestions.ts";
import { isBuiltin, toolNamesOf } from "./deploy-agent.ts";
import { builtinsOf } from "./feature.ts";
import type { ModelEntry } from "./model-schema.ts";
import type { AgentEntry, Settings } from "./schema.ts";
import { pathOfAgent } from "./schema.ts";

/** Fields of a request that the runtime must write itself. */
const RESERVED_PARAMS = ["model", "messages", "tools", "stream"];
const RESERVED_IN_OTHER_PROTOCOLS = ["input", "contents", "system", "systemInstruction"];

/** Finds the problems that the schema cannot: unknown names, and settings that do not go together. */
export function crossCheck(settings: Settings): string[] {
  return [
    ...Object.entries(settings.models).flatMap(([name, model]) => checkModel(`models.${name}`, model, settings)),
    ...Object.entries(settings.agents).flatMap(([name, agent]) =>
      checkAgent(pathOfAgent(name, agent), agent, settings),
    ),
    ...checkTokens(settings),

    ...settings.features.flatMap((feature) => feature.problems?.(settings) ?? []),
  ];
}

/** The model, then its fallback, and so on. A chain that comes back to a model ends before it. */
export function fallbackChain(first: string, models: Settings["models"]): [name: string, model: ModelEntry][] {
  const chain = new Map<string, ModelEntry>();
  for (let name: string | undefined = first; name !== undefined && !chain.has(name); ) {
    const model: ModelEntry | undefined = Object.hasOwn(models, name) ? models[name] : undefined;
    if (model) chain.set(name, model);
    name = model?.fallback;
  }
  return [...chain];
}

/** `files.read` is a tool of the MCP server `files`. */
export function splitToolName(name: string): { server: string | undefined; tool: string } {
  const dot = name.indexOf(".");
  return { server: dot < 0 ? undefined : name.slice(0, dot), tool: name.slice(dot + 1) };
}

function checkModel(path: string, model: ModelEntry, { models }: Settings): string[] {
  const { use, complete, script, provider, params } = model;
  const ways = Object.entries({ use, complete, script, provider: provider !== "openai" }).filter(([, given]) => given);
  const reserved = [...RESERVED_PARAMS, ...(provider === "openai" ? [] : RESERVED_IN_OTHER_PROTOCOLS)];
  const unused = use
    ? (["model", "baseUrl", "apiKey", "headers"] as const).filter((key) => Object.keys(model[key] ?? {}).length > 0)
    : [];
  return [
    ...(model.model || use || complete || script
      ? []
      : [`${path}: give a "model" name, a model to "use", a "complete" function or a "script"`]),
    ...(ways.length > 1 && (use || provider !== "openai")
      ? [`${path}: give only one of: ${ways.map(([key]) => key).join(", ")}`]
      : []),
    ...unused.map((key) => `${path}.${key}: the model in "use" has its own`),
    ...(use ? unknownNames(`${path}.params`, "option of the AI SDK called", Object.keys(params), SDK_PARAMS) : []),
    ...reserved.filter((key) => key in params).map((key) => `${path}.params.${key}: Perdure sets this field itself`),
    ...unknownNames(`${path}.fallback`, "model", [model.fallback], Object.keys(models)),
  ];
}

function checkAgent(path: string, agent: AgentEntry, settings: Settings): string[] {
  const { models, agents } = settings;
  const { all } = toolNamesOf(agent, settings);
  const isCovered = (name: string) => all.includes(`${splitToolName(name).server}.*`);
  const helpers = [...agent.delegates, ...reviewersOf(agent)];
  const spenders = agent.budget.usd === undefined ? [] : [agent, ...helpers.flatMap((name) => agents[name] ?? [])];
  const unpriced = unpricedModels(spenders, settings);

  const unless = (holds: unknown, problem: string) => (holds ? [] : [`${path}.${problem}`]);
  const uses = (name: string) => all.includes(name) && isBuiltin(name, settings);
  const versions = Array.from({ length: Math.min(agent.state?.version ?? 1, 1000) - 1 }, (_, index) => index + 2);
  return [
    ...unknownNames(`${path}.model`, "model", [agent.model], Object.keys(models)),
    ...unknownNames(`${path}.lanes`, "model", Object.values(agent.lanes), Object.keys(models)),

    ...checkToolNames(`${path}.tools`, agent.tools, settings),
    ...unknownNames(
      `${path}.budget.calls`,
      "tool of this agent called",
      Object.keys(agent.budget.calls).filter((name) => !isCovered(name)),
      all,
    ),
    ...unpriced.map((name) => `${path}.budget.usd: models.${name} has no price, so this budget could never be spent`),
    ...unknownNames(`${path}.delegates`, "agent", agent.delegates, Object.keys(agents)),
    ...unless(
      uses("delegate") === agent.delegates.length > 0,
      'delegates: these go together with the built-in tool "delegate"',
    ),
    ...unless(
      uses("update_state") === (agent.state !== undefined),
      'state: this goes together with the built-in tool "update_state"',
    ),
    ...versions.flatMap((version) =>
      unless(agent.state?.migrations[version], `state.migrations: there is none to version ${version}`),
    ),

    ...checkReviewer(`${path}.verify.reviewer`, agent.verify?.reviewer, settings),
    ...agent.stages.flatMap((stage, index) => [
      ...unless(
        agent.stages.findIndex(({ name }) => name === stage.name) === index,
        `stages[${index}].name: "${stage.name}" is taken`,
      ),
      ...checkToolNames(`${path}.stages[${index}].tools`, stage.tools ?? [], settings),
      ...checkReviewer(`${path}.stages[${index}].verify.reviewer`, stage.verify?.reviewer, settings),
    ]),
    ...(["result", "verify"] as const).flatMap((key) =>
      unless(!agent[key] || !agent.stages.at(-1)?.[key], `${key}: it applies to the last stage, which has its own`),
    ),
  ];
}

export function unpricedModels(agents: AgentEntry[], { models, features }: Settings): string[] {
  const chains = agents
    .flatMap((agent) => [
      agent.model,
      ...features.flatMap((feature) => feature.modelsOf?.(agent) ?? []),
      ...Object.values(agent.lanes),
    ])
    .flatMap((model) => (model ? fallbackChain(model, models) : []));
  return [...new Set(chains.flatMap(([name, { price }]) => (price ? [] : [name])))];
}

function checkToolNames(path: string, names: string[], settings: Settings): string[] {
  const { tools, mcpServers } = settings;
  const servers = names.map((name) => splitToolName(name).server);
  return [
    ...unknownNames(
      path,
      "tool",
      names.filter((_, index) => servers[index] === undefined),
      [...Object.keys(tools), ...Object.keys(builtinsOf(settings))],
    ),
    ...unknownNames(path, "MCP server", servers, Object.keys(mcpServers)),
  ];
}

function reviewersOf(agent: AgentEntry): string[] {
  return [agent, ...agent.stages].flatMap(({ verify }) => verify?.reviewer ?? []);
}

function checkReviewer(path: string, name: string | undefined, { agents }: Settings): string[] {
  const reviewer = name !== undefined && Object.hasOwn(agents, name) ? agents[name] : undefined;
  if (!reviewer) return unknownNames(path, "agent", [name], Object.keys(agents));
  if (reviewer.workflow) return [`${path}: "${name}" is a workflow, and a reviewer must be an agent`];
  const isPlain = !reviewer.result && reviewer.stages.length === 0 && reviewersOf(reviewer).length === 0;
  return isPlain
    ? []
    : [`${path}: "${name}" must answer with a verdict, so it can have no result, stages or reviewer of its own`];
}

function checkTokens({ auth, agents }: Settings): string[] {
  const tokens = auth?.tokens ?? [];
  return tokens.flatMap(({ token, roles, subject, agents: allowed }, index) => {
    const path = `auth.tokens[${index}]`;
    const first = tokens.findIndex((other) => other.token === token);
    const isUser = roles.includes("user");
    return [
      ...(first < index ? [`${path}.token: the same as auth.tokens[${first}].token`] : []),
      ...(isUser && roles.length > 1 ? [`${path}.roles: "user" goes with no other role`] : []),
      ...(isUser && !allowed ? [`${path}: a "user" token must list its "agents"`] : []),
      ...(!isUser && (allowed || subject) ? [`${path}: "agents" and "subject" restrict only a "user" token`] : []),
      ...unknownNames(`${path}.agents`, "agent", allowed ?? [], Object.keys(agents)),
    ];
  });
}
