import { z } from "zod";
import { eventType, noContent } from "../../log/event-type.ts";
import { capSchema } from "../../spend/caps.ts";
import { usageSchema } from "../model/events.ts";

export const MEASURES = ["steps", "tokens", "usd", "seconds"] as const;
export type Measure = (typeof MEASURES)[number];

const limit = z.number().nullable();
export const limitsSchema = z.object({ steps: limit, tokens: limit, usd: limit, seconds: limit });
export type BudgetLimits = z.infer<typeof limitsSchema>;

export const budgetSchema = z.object({
  limits: limitsSchema,
  /** Set when the limit of steps is the default: each message of a conversation then allows this many more. */
  stepsPerTurn: z.int().optional(),
  caps: z.array(z.object({ tool: z.string(), calls: z.int() })),
});

export const spendingSchema = z.object({
  steps: z.int(),
  inputTokens: z.number(),
  outputTokens: z.number(),
  /** Null until a reply has had a known cost. */
  costUsd: z.number().nullable(),
  /** Whether any reply's tokens had to be estimated. */
  estimated: z.boolean(),
  /** Time spent held by a worker. */
  activeMs: z.number(),
});

export type Spending = z.infer<typeof spendingSchema>;

export const budgetEvents = {
  BudgetRaised: eventType(limitsSchema, noContent),
  /** In the place of a model request. The task tries again at `until`, or when it is resumed. */
  SpendCapReached: eventType(capSchema.extend({ until: z.number() }), noContent),
  /** In the place of a model request. An ancestor's budget is spent, so this task's limit drops to what it has used. */
  ShareWithdrawn: eventType(z.object({ ancestor: z.string(), measure: z.enum(MEASURES) }), noContent),
  /** What a request cost whose answer the task did not take: it was cancelled, or its worker stopped. */
  ModelAbandoned: eventType(z.object({ request: z.int(), model: z.string(), usage: usageSchema }), noContent),
};
