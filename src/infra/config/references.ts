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

function dangling(path: string, kind: string, names: (string | undefined)[], valid: string[]): string[] {
  return names.flatMap((name) =>
    name === undefined || valid.includes(name)
      ? []
      : [`${path}: there is no ${kind} "${name}". ${nearest(name, valid)}`],
  );
}

function checkModel(path: string, model: ModelEntry, { models }: Settings): string[] {
  return [
    ...(model.model || model.complete ? [] : [`${path}: give a "model" name, or a "complete" function`]),
    ...RESERVED_PARAMS.filter((key) => key in model.params).map(
      (key) => `${path}.params.${key}: Perdure sets this field itself`,
    ),
    ...dangling(`${path}.fallback`, "model", [model.fallback], Object.keys(models)),
  ];
}

function checkAgent(path: string, agent: AgentEntry, { models, tools }: Settings): string[] {
  const unpriced =
    agent.budget.usd === undefined ? [] : fallbackChain(agent.model, models).filter(([, { price }]) => !price);
  return [
    ...dangling(`${path}.model`, "model", [agent.model], Object.keys(models)),
    ...dangling(`${path}.tools`, "tool", agent.tools, Object.keys(tools)),
    ...dangling(`${path}.budget.calls`, "tool of this agent called", Object.keys(agent.budget.calls), agent.tools),
    ...unpriced.map(([name]) => `${path}.budget.usd: models.${name} has no price, so this budget could never be spent`),
  ];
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
