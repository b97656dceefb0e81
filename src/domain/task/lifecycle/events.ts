import { z } from "zod";
import { json } from "../../json.ts";
import { eventType, noContent } from "../../log/event-type.ts";
import { ownedSchema } from "../../log/owner.ts";
import { budgetSchema } from "../budget/events.ts";
import { lineageSchema } from "../delegation/events.ts";
import { toolTextsSchema, variationSchema } from "../fork/variation.ts";
import { memoryRulesSchema } from "../memory/events.ts";
import { briefingSchema, originSchema } from "../origin/events.ts";

/** From the first served to the last. */
export const PRIORITIES = ["URGENT", "HIGH", "NORMAL", "LOW"] as const;
export type Priority = (typeof PRIORITIES)[number];

export const ENDINGS = ["COMPLETED", "FAILED", "CANCELLED"] as const;
export type Ending = (typeof ENDINGS)[number];

const explanation = z.object({ message: z.string() });

const pauseCauseSchema = z.enum(["request", "model", "repetition", "crashes", "context", "workspace", "config"]);
export type PauseCause = z.infer<typeof pauseCauseSchema>;

export const failureCauseSchema = z.enum(["refusal", "length", "verification", "steps", "divergence", "noAnswer"]);
export type FailureCause = z.infer<typeof failureCauseSchema>;

export const lifecycleEvents = {
  TaskStarted: eventType(
    z.object({
      task: z.string(),
      agent: z.string(),
      agentVersion: z.string(),
      ...ownedSchema.shape,
      conversation: z.boolean(),
      priority: z.enum(PRIORITIES),
      budget: budgetSchema,
      maxRepeats: z.int(),
      idleMs: z.int(),
      lineage: lineageSchema.nullable(),
      origin: originSchema.nullable(),
      mode: z.enum(["live", "simulated", "imported"]),
      variation: variationSchema,
      maxDepth: z.int(),
      /** The first stage. */
      stage: z.string().nullable(),
      /** How many answers may fail verification. Null when there is none. */
      answers: z.int().nullable(),
      workspace: z.boolean(),
      undoOnFailure: z.boolean(),
      memory: memoryRulesSchema.nullable(),
    }),
    z.object({
      goal: z.string(),
      context: json,
      idempotencyKey: z.string().nullable(),
      briefing: briefingSchema.optional(),
      triggerState: json.optional(),
      instructions: z.string().optional(),
      toolTexts: toolTextsSchema.optional(),
    }),
  ),
  TaskPaused: eventType(z.object({ cause: pauseCauseSchema }), explanation.nullable()),
  TaskResumed: eventType(z.object({}), noContent),
  TaskCompleted: eventType(z.object({}), noContent),
  /** Its owner's key is gone. Whoever holds a fold of it folds it again, and so loses its text. */
  TaskErased: eventType(z.object({}), noContent),
  TaskFailed: eventType(z.object({ cause: failureCauseSchema }), explanation),
  TaskCancelled: eventType(z.object({}), explanation.nullable()),
};
