import { z } from "zod";
import { sha256 } from "../digest.ts";
import { canonicalJson, jsonObject } from "../json.ts";
import { eventType } from "../log/event-type.ts";
import { budgetSchema } from "../task/budget/events.ts";
import { approvalRuleSchema, effectSchema } from "./tool-rules.ts";

/** US dollars for a million tokens. */
const priceSchema = z.object({ input: z.number(), output: z.number(), cachedInput: z.number().optional() });
export type Price = z.infer<typeof priceSchema>;

/** What shapes a request. The address, key and timeout belong to the deployment and are never logged. */
const modelSettingsSchema = z.object({
  name: z.string(),
  model: z.string(),
  stream: z.boolean(),
  params: jsonObject,
  price: priceSchema.nullable(),
  contextTokens: z.int().nullable(),
});
export type ModelSettings = z.infer<typeof modelSettingsSchema>;

const toolSpecSchema = z.object({
  name: z.string(),
  description: z.string(),
  parameters: jsonObject,
  effect: effectSchema,
  approval: approvalRuleSchema.nullable(),
  /** A digest of the function's source, when a function decides on approval. */
  approvalCode: z.string().nullable(),
  auditFields: z.array(z.string()),
});
export type ToolSpec = z.infer<typeof toolSpecSchema>;

const definitionSchema = z.object({
  name: z.string(),
  /** The whole system message: preamble, instructions and persona. */
  system: z.string(),
  /** The agent's model, then its fallbacks in order. */
  models: z.array(modelSettingsSchema).min(1),
  tools: z.array(toolSpecSchema),
  budget: budgetSchema,
  maxRepeats: z.int(),
  idleMs: z.int(),
});
export type AgentDefinition = z.infer<typeof definitionSchema>;

export const agentEvents = {
  AgentVersionRegistered: eventType(z.object({ agent: z.string(), version: z.string() }), definitionSchema),
};

export function versionOf(definition: AgentDefinition): string {
  return sha256(canonicalJson(definition)).slice(0, 32);
}
