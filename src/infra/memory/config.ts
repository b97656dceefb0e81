import { z } from "zod";
import { cronSchema } from "../../domain/core/cron.ts";
import type { JsonObject } from "../../domain/core/json.ts";
import { duration } from "../../domain/core/time.ts";
import { timeZoneSchema } from "../../domain/core/zone.ts";
import { DOMAIN } from "../../domain/features.ts";
import { memoryHelper } from "../../domain/memory/helpers.ts";
import { agentOwner, spaceOwner } from "../../domain/memory/slot.ts";
import { MEMORY_TOOL_NAMES } from "../../domain/memory/tools.ts";
import type { ToolSpec } from "../../domain/task/tool-rules.ts";
import { MEMORY_TOOLS } from "../../runtime/memory/tools.ts";
import { isBuiltin, modelsFrom, readerSpecs } from "../config/deploy-agent.ts";
import type { ConfigFeature } from "../config/feature.ts";
import type { Settings } from "../config/schema.ts";
import { code, count, headers, named, secret, section, switchable } from "../core/config-fields.ts";
import { unknownNames } from "../core/suggestions.ts";
import { capsDollars } from "../spend/config.ts";
import { deployEmbedder } from "./embedder.ts";

const consolidateSchema = section({
  cron: cronSchema.default("0 3 * * *"),
  archiveAfter: duration.prefault("90d"),
  useModel: z.boolean().default(false),
});

const agentMemorySchema = section({
  tokens: z.int().min(0).default(4000),
  tools: z.boolean().default(true),
  episodes: z.boolean().default(true),
  extract: z.boolean().default(false),
  model: z.string().optional(),
  space: z.string().optional(),
  consolidate: switchable(consolidateSchema).prefault(true),
});

const agentNames = z.array(z.string()).default([]);

const memorySchema = section({
  spaces: named(section({ read: agentNames, write: agentNames })).default({}),
  timeZone: timeZoneSchema.default("UTC"),
  embedder: section({
    model: z.string().min(1),
    dimensions: count.optional(),
    price: section({ input: z.number().min(0) }).optional(),
    baseUrl: z.string().optional(),
    apiKey: secret.optional(),
    headers,
    embed: code<(texts: string[], options: { signal: AbortSignal }) => number[][] | Promise<number[][]>>().optional(),
  }).optional(),
});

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
      unknownNames(`memory.spaces.${name}`, "agent", [...read, ...write], Object.keys(agents)),
    ),
    ...Object.entries(agents).flatMap(([name, { memory }]) => [
      ...unknownNames(`agents.${name}.memory.model`, "model", [memory?.model], Object.keys(models)),
      ...unknownNames(
        `agents.${name}.memory.space`,
        "space that it may write to called",
        [memory?.space],
        writable(name),
      ),
    ]),
  ];
}

const sections = { memory: memorySchema.prefault({}) };
type OwnSections = typeof sections;
const agentSections = { memory: switchable(agentMemorySchema) };
type OwnAgentSections = typeof agentSections;

declare module "../config/schema.ts" {
  interface Sections extends OwnSections {}
}
declare module "../config/agent-schema.ts" {
  interface AgentSections extends OwnAgentSections {}
}

export const memoryConfig: ConfigFeature = {
  sections,
  agentSections,
  tools: MEMORY_TOOLS,
  toolsOf: ({ memory }) => (memory?.tools ? MEMORY_TOOL_NAMES : []),
  modelsOf: ({ memory }) => [memory?.model],
  withSecrets: ({ memory }) => [memory],
  problems: (settings) => [...checkMemories(settings), ...checkEmbedder(settings)],

  deployAgent(base, agent, context) {
    const { settings } = context;
    const spaces = Object.entries(settings.memory.spaces).flatMap(([space, { write }]) =>
      write.includes(base.name) ? [space] : [],
    );
    const tools = base.tools.map((spec) =>
      spec.name === "remember" && isBuiltin(spec.name, settings) ? withSpaces(spec, spaces) : spec,
    );
    const { memory } = agent;
    if (!memory) return { definition: { tools } };
    const { tokens, episodes, extract, space, model = agent.model, consolidate } = memory;
    const readers = [...(base.readers ?? []), ...readerSpecs(["recall"], agent, context)];
    return {
      definition: {
        tools,
        ...(readers.length > 0 && { readers }),
        memory: { tokens, leaves: episodes ? "episode" : "nothing", extracts: extract },
      },
      code: {
        memory: {
          owner: space === undefined ? agentOwner(base.name) : spaceOwner(space),
          helper: memoryHelper(DOMAIN.features, base, modelsFrom(model, settings)),
          consolidation: consolidate && {
            cron: consolidate.cron,
            archiveAfterMs: consolidate.archiveAfter,
            withModel: consolidate.useModel,
          },
        },
      },
    };
  },

  deploy({ settings: { memory }, environment, each }) {
    const given: Record<string, NonNullable<typeof memory.embedder>> = memory.embedder
      ? { embedder: memory.embedder }
      : {};
    const embedder = each("memory", given, (entry) => deployEmbedder(entry, environment)).get("embedder");
    return { memory: { embedder, spaces: new Map(Object.entries(memory.spaces)), timeZone: memory.timeZone } };
  },
};

/** The tool `remember`, offering only the spaces that the agent may write to. */
function withSpaces(spec: ToolSpec, spaces: string[]): ToolSpec {
  const { space, ...properties } = spec.parameters.properties as Record<string, JsonObject>;
  const offered = spaces.length > 0 ? { ...properties, space: { ...space, enum: spaces } } : properties;
  return { ...spec, parameters: { ...spec.parameters, properties: offered } };
}
