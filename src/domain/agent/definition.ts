import { z } from "zod";
import { sha256 } from "../core/digest.ts";
import { canonicalJson, jsonObject } from "../core/json.ts";
import { eventType, extensible } from "../log/event-type.ts";
import { STREAM_PREFIX } from "../log/streams.ts";
import { budgetSchema } from "../task/budget-limits.ts";
import type { Feature } from "../task/feature.ts";
import { type ToolSpec, toolSpecSchema } from "../task/tool-rules.ts";

/** Prices are in US dollars per million tokens, and `minute` is that of a minute of audio. */
const priceSchema = z.object({
  input: z.number(),
  output: z.number(),
  cachedInput: z.number().optional(),
  cacheWrite: z.number().optional(),
  minute: z.number().optional(),
});
export type Price = z.infer<typeof priceSchema>;

/** The settings that shape a request. The address, key and timeout belong to the deployment and are never logged. */
export const modelSettingsSchema = z.object({
  name: z.string(),
  model: z.string(),
  stream: z.boolean(),
  params: jsonObject,
  price: priceSchema.nullable(),
  contextTokens: z.int().nullable(),
  /** It is left out for `openai`. */
  provider: z.string().optional(),
  /** The media types that the model takes, such as `image/*`. By default it takes all that its provider does. */
  accepts: z.array(z.string()).optional(),
});
export type ModelSettings = z.infer<typeof modelSettingsSchema>;

export const providerOf = ({ provider }: ModelSettings): string => provider ?? "openai";

const verificationSchema = z.object({
  /** A JSON Schema for the answer. */
  result: jsonObject.nullable(),
  checks: z.array(z.string()),
  reviewer: z.string().nullable(),
  /** How many answers may fail verification. */
  attempts: z.int(),
});

export type VerificationRules = z.infer<typeof verificationSchema>;

const stageSchema = z.object({
  name: z.string(),
  system: z.string(),
  tools: z.array(z.string()),
  verification: verificationSchema,
  /** Whether a function picks the stage that follows. */
  routed: z.boolean(),
  restarts: z.int(),
  steps: z.int().nullable(),
});

export type StageDefinition = z.infer<typeof stageSchema>;

export const updateRuleSchema = z.enum(["overwrite", "append", "merge"]);
export type UpdateRule = z.infer<typeof updateRuleSchema>;

const stateSchema = z.object({
  version: z.int(),
  fields: z.array(z.object({ name: z.string(), schema: jsonObject, update: updateRuleSchema })),
});

/** The fields that features add to an agent. Each feature declares its own, with a default that turns it off. */
// biome-ignore lint/suspicious/noEmptyInterface: features merge their fields into it
export interface AgentFields {}

const definitionSchema = extensible<AgentFields>()({
  name: z.string(),
  /** The whole system message: preamble, instructions and persona. */
  system: z.string(),
  /** The start and end offsets of the instructions in the system message, which are the same in each stage's. */
  instructionsAt: z.tuple([z.int(), z.int()]),
  /** The prefix of the tags that the runtime writes in this agent's requests. */
  tagPrefix: z.string().optional(),
  /** The agent's model, then its fallbacks in order. A workflow has none. */
  models: z.array(modelSettingsSchema),
  tools: z.array(toolSpecSchema),
  /** The tools that read what a request leaves out. One that is not in `tools` is offered once a request names it. */
  readers: z.array(toolSpecSchema).optional(),
  /**
   * While an MCP server has not listed its tools, this holds every tool name in the config, in order. A task of such a
   * version moves to the complete version before it runs.
   */
  awaitedTools: z.array(z.string()).optional(),
  /** The tools that each task asks a server for, under its own account. A name may end in `*`, here, in caps and in stages. */
  accountTools: z.array(z.object({ server: z.string(), names: z.array(z.string()) })).optional(),
  budget: budgetSchema,
  maxRepeats: z.int(),
  /** This is left out when false, so that only agents which set it get a new version. */
  allowBlankReply: z.boolean().optional(),
  idleMs: z.int(),
  verification: verificationSchema.nullable(),
  /** Each stage replaces `system` and `verification` with its own, and uses a subset of `tools`. */
  stages: z.array(stageSchema),
  state: stateSchema.nullable(),
  undoOnFailure: z.boolean(),
});
export type AgentDefinition = z.infer<typeof definitionSchema>;

export const agentEvents = {
  AgentVersionRegistered: eventType(z.object({ agent: z.string(), version: z.string() }), definitionSchema, {
    says: ({ agent }) => `A new version of the agent ${agent} was registered.`,
  }),
};

export function defaultFeatureFields(features: readonly Feature[]): AgentFields {
  const shapes = features.map(({ addsFields }) => addsFields?.AgentVersionRegistered?.content);
  return z.object(Object.assign({}, ...shapes)).parse({}) as unknown as AgentFields;
}

export function toolNamed({ tools, readers }: AgentDefinition, name: string | null): ToolSpec | undefined {
  return tools.find((tool) => tool.name === name) ?? readers?.find((tool) => tool.name === name);
}

export function versionOf(definition: AgentDefinition): string {
  return sha256(canonicalJson(definition)).slice(0, 32);
}

export const agentStream = (version: string): string => `${STREAM_PREFIX}agent-${version}`;
