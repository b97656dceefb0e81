import { z } from "zod";
import { updateRuleSchema } from "../../domain/agent/definition.ts";
import { DEFAULT_PREAMBLE } from "../../domain/agent/prompt/system-message.ts";
import { duration } from "../../domain/core/time.ts";
import type { VerifyCheck, VerifyContext } from "../../runtime/tools/contract.ts";
import { anySchema, code, count, named, section, timeout } from "../core/config-fields.ts";

// biome-ignore lint/suspicious/noExplicitAny: an answer has the type of its own schema, which a record cannot name
type AnyAnswer = any;

const verifySchema = section({
  checks: named(code<VerifyCheck<AnyAnswer>>()).default({}),
  reviewer: z.string().optional(),
  attempts: count.default(3),
  timeout: timeout.prefault("5m"),
});

const stageSchema = section({
  name: z.string().regex(/^[\w-]{1,64}$/, "a name has 1 to 64 letters, digits, _ or -"),
  instructions: z.string().min(1),
  tools: z.array(z.string()).optional(),
  result: anySchema.optional(),
  verify: verifySchema.optional(),
  steps: count.optional(),
  restarts: z.int().min(0).default(2),
  next: code<
    (output: AnyAnswer, context: VerifyContext) => string | undefined | Promise<string | undefined>
  >().optional(),
});

const stateSchema = section({
  version: count.default(1),
  fields: named(section({ schema: anySchema, update: updateRuleSchema.default("overwrite") })),
  migrations: z.record(z.string().regex(/^\d+$/), code<(fields: Record<string, AnyAnswer>) => object>()).default({}),
});
export const DEFAULT_VERIFY = verifySchema.parse({});

const priorityModel = z.string().optional();

export const agentSections = {
  instructions: z.string().min(1).optional(),
  model: z.string().default("default"),
  /** Another model for the tasks of each priority. */
  lanes: section({ urgent: priorityModel, high: priorityModel, normal: priorityModel, low: priorityModel }).default({}),
  tools: z.array(z.string()).default([]),

  budget: section({
    steps: count.max(2 ** 31 - 1).optional(),
    tokens: count.optional(),
    usd: z.number().positive().optional(),
    seconds: count.max(2 ** 31 - 1).optional(),
    calls: z.record(z.string(), z.int().min(0)).default({}),
  }).prefault({}),
  preamble: z.string().default(DEFAULT_PREAMBLE),
  persona: z.string().optional(),
  maxRepeats: z.int().min(2).default(5),
  allowBlankReply: z.boolean().default(false),
  idleTimeout: duration.prefault("30d"),
  result: anySchema.optional(),
  verify: verifySchema.optional(),
  stages: z.array(stageSchema).default([]),
  state: stateSchema.optional(),
  delegates: z.array(z.string()).default([]),
  maxDepth: count.default(3),

  compensateOnFailure: z.boolean().default(false),
};

// biome-ignore lint/suspicious/noEmptyInterface: features merge their sections into it
export interface AgentSections {}

export function agentSchemaWith(added: (z.ZodRawShape | undefined)[]) {
  const shape: typeof agentSections & Pick<AgentSections, keyof AgentSections> = Object.assign(
    { ...agentSections },
    ...added,
  );
  return section(shape).refine(({ instructions, stages }) => instructions !== undefined || stages.length > 0, {
    path: ["instructions"],
    error: "this is required",
  });
}
