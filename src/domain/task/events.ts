import { z } from "zod";
import { usageSchema } from "../agent/usage.ts";
import { toolTextsSchema, variationSchema } from "../agent/variation.ts";
import { json } from "../core/json.ts";
import { lineageSchema } from "../delegation/events.ts";
import { eventType, noContent } from "../log/event-type.ts";
import { ownedSchema } from "../log/owner.ts";
import { memoryRulesSchema } from "../memory/task-events.ts";
import { capSchema } from "../spend/caps.ts";
import { briefingSchema, originSchema } from "../triggers/saved-state.ts";
import { budgetSchema, limitsSchema, MEASURES } from "./budget-limits.ts";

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

export const WAIT_REASONS = ["APPROVAL", "INPUT", "RESOLUTION", "BUDGET", "TIMER", "SIGNAL", "CHILDREN"] as const;
export type WaitReason = (typeof WAIT_REASONS)[number];

export const claimEvents = {
  /** The task began while an MCP server was away. This is the same agent with that server's tools, and their caps. */
  AgentVersionResolved: eventType(z.object({ agentVersion: z.string(), caps: budgetSchema.shape.caps }), noContent),
  TaskClaimed: eventType(z.object({ worker: z.string() }), noContent),
  TaskReleased: eventType(z.object({ waitingFor: z.array(z.enum(WAIT_REASONS)) }), noContent),
};

export const budgetEvents = {
  BudgetRaised: eventType(limitsSchema, noContent),
  /** In the place of a model request. The task tries again at `until`, or when it is resumed. */
  SpendCapReached: eventType(capSchema.extend({ until: z.number() }), noContent),
  /** In the place of a model request. An ancestor's budget is spent, so this task's limit drops to what it has used. */
  ShareWithdrawn: eventType(z.object({ ancestor: z.string(), measure: z.enum(MEASURES) }), noContent),
  /** What a request cost whose answer the task did not take: it was cancelled, or its worker stopped. */
  ModelAbandoned: eventType(z.object({ request: z.int(), model: z.string(), usage: usageSchema }), noContent),
};

export const waitEvents = {
  /** `signal` is derived from the signal's name, and the text is that name or the question. */
  WaitBegan: eventType(
    z.object({
      call: z.string(),
      reason: z.enum(["INPUT", "TIMER", "SIGNAL", "CHILDREN"]),
      until: z.number().nullable(),
      signal: z.string().nullable(),
    }),
    z.object({ text: z.string() }).nullable(),
  ),
  SignalReceived: eventType(
    z.object({ signal: z.string(), key: z.string().nullable() }),
    z.object({ name: z.string(), payload: json }),
  ),
};

export const undoEvents = {
  /** A rollback undoes only what came after its revision, and then creates that fork. */
  CompensationRequested: eventType(
    z.object({ rollback: z.object({ revision: z.int(), fork: z.string() }).optional() }),
    noContent,
  ),
  /** Every call that could be tried has been. `gaveUp`: undoing kept stopping its workers. */
  CompensationFinished: eventType(z.object({ gaveUp: z.boolean() }), noContent),
};
