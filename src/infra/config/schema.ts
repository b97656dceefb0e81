import { z } from "zod";
import { ROLES } from "../../domain/core/access.ts";
import { RESERVED_ACTOR } from "../../domain/core/actor.ts";
import { MAX_JSON_LIMITS } from "../../domain/core/json-size.ts";
import { count, httpUrl, named, secret, section, tenantName, timeout } from "../core/config-fields.ts";
import { jwtSchema } from "../core/jwt.ts";
import { fromSdkTool } from "../tools/ai-sdk.ts";
import { mcpServerSchema, toolSchema } from "../tools/schema.ts";
import { agentSchemaWith } from "./agent-schema.ts";
import type { ConfigFeature } from "./feature.ts";
import { modelSchema } from "./model-schema.ts";

const KIB = 1024;
const MIB = 1024 * KIB;
const tokenSchema = section({
  token: secret.min(1),
  actor: z
    .string()
    .min(1)
    .max(200)
    .refine((name) => !RESERVED_ACTOR.test(name), "names that begin worker:, subject: or perdure: are reserved"),
  roles: z.array(z.enum(ROLES)).min(1),
  relay: z.boolean().default(false),
  tenant: tenantName.optional(),
  subject: z.string().min(1).optional(),
  agents: z.array(z.string()).optional(),
});

const sections = {
  models: named(modelSchema).default({}),
  tools: named(z.preprocess(fromSdkTool, toolSchema)).default({}),
  mcpServers: named(mcpServerSchema).default({}),

  auth: section({ tokens: z.array(tokenSchema).default([]), jwt: jwtSchema.optional() })
    .refine(({ tokens, jwt }) => tokens.length > 0 || jwt, 'give "tokens" or "jwt"')
    .optional(),
  server: section({
    url: httpUrl.refine((text) => !/[?#]/.test(text), "this takes no query").optional(),
    origins: z
      .array(
        z
          .string()
          .refine((text) => URL.parse(text)?.origin === text, 'expected an origin such as "https://app.example"'),
      )
      .default([]),
  }).prefault({}),
  worker: section({
    concurrency: count.default(500),
    lease: timeout.refine((ms) => ms >= 500, "a lease must be at least 500ms").prefault("15s"),
    drainTimeout: timeout.prefault("20s"),
  }).prefault({}),
  projector: section({ partitions: count.max(64).default(1) }).prefault({}),
  limits: section({
    requestBytes: count.default(8 * MIB),
    responseBytes: count.default(64 * MIB),
    nameBytes: count.default(KIB),
    noteBytes: count.default(64 * KIB),
    listItems: count.default(1000),
    queryDepth: count.default(12),
    queryTokens: count.default(10_000),
    queryFields: count.default(5000),
    fieldRepeats: count.default(100),
    pageSize: count.default(1000),
    rowsPerRequest: count.default(100_000),
    jsonDepth: count.max(MAX_JSON_LIMITS.jsonDepth).default(64),
    jsonValues: count.max(MAX_JSON_LIMITS.jsonValues).default(250_000),
    fileBytes: count.max(256 * MIB).default(32 * MIB),
    toolResultBytes: count.default(16 * MIB),
    toolResultShownBytes: count.default(32 * KIB),
    openFollowUps: count.default(100),
    memoriesPerRequest: count.default(1000),
    workspaceFiles: count.default(20_000),
    workspaceFileBytes: count.default(32 * MIB),
    workspaceBytes: count.default(256 * MIB),
    subscriptionsPerConnection: count.default(100),
    requestsPerSecond: count.default(2000),
  }).prefault({}),
};

// biome-ignore lint/suspicious/noEmptyInterface: features merge their sections into it
export interface Sections {}

export function configSchemaWith(features: readonly ConfigFeature[]) {
  const { models, tools, mcpServers, ...rest } = sections;
  const agents = named(agentSchemaWith(features.map(({ agentSections }) => agentSections))).default({});
  const added: Pick<Sections, keyof Sections> = Object.assign({}, ...features.map((feature) => feature.sections));
  return section({ models, tools, mcpServers, agents, ...added, ...rest });
}

type ParsedConfig = z.output<ReturnType<typeof configSchemaWith>>;

/** A config that has been checked, with the features that it was read for. */
export interface Settings extends Omit<ParsedConfig, "agents"> {
  /** The config's agents, and those that features have made of other sections. */
  agents: Record<string, AgentEntry>;
  features: readonly ConfigFeature[];
}

/** What only an agent that a feature has made can have. Each feature declares its own. */
export interface AgentAdditions {
  /** The section of the config that it comes from. */
  section?: string;
  model: string | undefined;
}

export type AgentEntry = Omit<z.output<ReturnType<typeof agentSchemaWith>>, "model"> & AgentAdditions;

/** Where an agent's settings are in the config. */
export const pathOfAgent = (name: string, { section = "agents" }: AgentEntry): string => `${section}.${name}`;

/** Adds the agents that features make of their own sections. A name can stand for only one. */
export function settingsFrom(
  parsed: ParsedConfig,
  features: readonly ConfigFeature[],
): { settings: Settings; problems: string[] } {
  const settings = { ...parsed, features };
  const { shape } = agentSchemaWith(features.map(({ agentSections }) => agentSections));
  const defaults = z.object(shape).parse({});
  const added = features.flatMap((feature) => feature.agents?.(settings, defaults) ?? []);
  const taken = added.filter(([name]) => Object.hasOwn(parsed.agents, name));
  return {
    settings: { ...settings, agents: { ...parsed.agents, ...Object.fromEntries(added) } },
    problems: taken.map(([name, entry]) => `${pathOfAgent(name, entry)}: an agent has this name too`),
  };
}
