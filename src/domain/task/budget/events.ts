import { z } from "zod";
import { eventType, noContent } from "../../log/event-type.ts";

export const MEASURES = ["steps", "tokens", "usd", "seconds"] as const;
export type Measure = (typeof MEASURES)[number];

const limit = z.number().nullable();
const limitsSchema = z.object({ steps: limit, tokens: limit, usd: limit, seconds: limit });
export type BudgetLimits = z.infer<typeof limitsSchema>;

export const budgetSchema = z.object({
  limits: limitsSchema,
  caps: z.array(z.object({ tool: z.string(), calls: z.int() })),
});

export const budgetEvents = {
  BudgetRaised: eventType(limitsSchema, noContent),
};
