import { isBuiltin, toolNamesOf } from "./deploy-agent.ts";
import { BUILTINS } from "./deploy-tools.ts";
import type { AgentEntry, ModelEntry, Settings } from "./schema.ts";
import { nearest } from "./suggestions.ts";

/** Fields of a request that the runtime must write itself. */
const RESERVED_PARAMS = ["model", "messages", "tools", "stream"];

/** What the schema alone cannot see: names that point nowhere, and settings that do not go together. */
export function crossCheck(settings: Settings): string[] {
  return [
    ...Object.entries(settings.models).flatMap(([name, model]) => checkModel(`models.${name}`, model, settings)),
    ...Object.entries(settings.agents).flatMap(([name, agent]) => checkAgent(`agents.${name}`, agent, settings)),
    ...checkTokens(settings),
    ...checkWaking(settings),
    ...checkMemories(settings),
    ...checkEmbedder(settings),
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

export function dangling(path: string, kind: string, names: (string | undefined)[], valid: string[]): string[] {
  return names.flatMap((name) =>
    name === undefined || valid.includes(name)
      ? []
      : [`${path}: there is no ${kind} "${name}". ${nearest(name, valid)}`],
  );
}

function checkModel(path: string, model: ModelEntry, { models }: Settings): string[] {
  return [
    ...(model.model || model.complete || model.script
      ? []
      : [`${path}: give a "model" name, a "complete" function or a "script"`]),
    ...RESERVED_PARAMS.filter((key) => key in model.params).map(
      (key) => `${path}.params.${key}: Perdure sets this field itself`,
    ),
    ...dangling(`${path}.fallback`, "model", [model.fallback], Object.keys(models)),
  ];
}

function checkAgent(path: string, agent: AgentEntry, settings: Settings): string[] {
  const { models, agents } = settings;
  const { all } = toolNamesOf(agent);
  const isCovered = (name: string) => all.includes(`${splitToolName(name).server}.*`);
  const helpers = [...agent.delegates, ...reviewersOf(agent)];
  const spenders = agent.budget.usd === undefined ? [] : [agent, ...helpers.flatMap((name) => agents[name] ?? [])];
  const unpriced = unpricedModels(spenders, settings);
  const isCapped = [agent, settings].some(capsDollars);
  const unless = (holds: unknown, problem: string) => (holds ? [] : [`${path}.${problem}`]);
  const uses = (name: string) => all.includes(name) && isBuiltin(name, settings);
  const versions = Array.from({ length: Math.min(agent.state?.version ?? 1, 1000) - 1 }, (_, index) => index + 2);
  return [
    ...dangling(`${path}.model`, "model", [agent.model], Object.keys(models)),
    ...dangling(`${path}.lanes`, "model", Object.values(agent.lanes), Object.keys(models)),
    ...unpricedModels(isCapped ? [agent] : [], settings).map(
      (name) => `${path}: models.${name} has no price, so a spend cap in usd could never be reached`,
    ),
    ...checkToolNames(`${path}.tools`, agent.tools, settings),
    ...dangling(
      `${path}.budget.calls`,
      "tool of this agent called",
      Object.keys(agent.budget.calls).filter((name) => !isCovered(name)),
      all,
    ),
    ...unpriced.map((name) => `${path}.budget.usd: models.${name} has no price, so this budget could never be spent`),
    ...dangling(`${path}.delegates`, "agent", agent.delegates, Object.keys(agents)),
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
    ...unless(
      !agent.workspace?.snapshot === !agent.workspace?.restore,
      'workspace: "snapshot" and "restore" go together',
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

function unpricedModels(agents: AgentEntry[], { models }: Settings): string[] {
  const chains = agents
    .flatMap(({ model, lanes, memory }) => [model, memory?.model, ...Object.values(lanes)])
    .flatMap((model) => (model ? fallbackChain(model, models) : []));
  return [...new Set(chains.flatMap(([name, { price }]) => (price ? [] : [name])))];
}

const capsDollars = ({ spend }: Pick<AgentEntry, "spend">) => spend?.day?.usd ?? spend?.month?.usd;

function checkEmbedder(settings: Settings): string[] {
  const { embedder } = settings.memory;
  return embedder && !embedder.price && [settings, ...Object.values(settings.agents)].some(capsDollars)
    ? [
        "memory.embedder has no price, so a spend cap in usd could not count it. For a free one, give price: { input: 0 }",
      ]
    : [];
}

function checkMemories({ memory: { spaces }, agents, models }: Settings): string[] {
  const writable = (agent: string) => Object.keys(spaces).filter((space) => spaces[space]?.write.includes(agent));
  return [
    ...Object.entries(spaces).flatMap(([name, { read, write }]) =>
      dangling(`memory.spaces.${name}`, "agent", [...read, ...write], Object.keys(agents)),
    ),
    ...Object.entries(agents).flatMap(([name, { memory }]) => [
      ...dangling(`agents.${name}.memory.model`, "model", [memory?.model], Object.keys(models)),
      ...dangling(`agents.${name}.memory.space`, "space that it may write to called", [memory?.space], writable(name)),
    ]),
  ];
}

function checkWaking({ triggers, notifications, agents }: Settings): string[] {
  const known = Object.keys(agents);
  return [
    ...Object.entries(triggers).flatMap(([name, { agent, after }]) => [
      ...dangling(`triggers.${name}.agent`, "agent", [agent], known),
      ...dangling(`triggers.${name}.after.agent`, "agent", [after?.agent], known),
    ]),
    ...Object.entries(notifications).flatMap(([name, channel]) =>
      dangling(`notifications.${name}.agents`, "agent", channel.agents ?? [], known),
    ),
  ];
}

function checkToolNames(path: string, names: string[], { tools, mcpServers }: Settings): string[] {
  const servers = names.map((name) => splitToolName(name).server);
  return [
    ...dangling(
      path,
      "tool",
      names.filter((_, index) => servers[index] === undefined),
      [...Object.keys(tools), ...Object.keys(BUILTINS)],
    ),
    ...dangling(path, "MCP server", servers, Object.keys(mcpServers)),
  ];
}

function reviewersOf(agent: AgentEntry): string[] {
  return [agent, ...agent.stages].flatMap(({ verify }) => verify?.reviewer ?? []);
}

function checkReviewer(path: string, name: string | undefined, { agents }: Settings): string[] {
  const reviewer = name !== undefined && Object.hasOwn(agents, name) ? agents[name] : undefined;
  if (!reviewer) return dangling(path, "agent", [name], Object.keys(agents));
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
      ...dangling(`${path}.agents`, "agent", allowed ?? [], Object.keys(agents)),
    ];
  });
}
