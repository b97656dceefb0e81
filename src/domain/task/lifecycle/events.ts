import { z } from "zod";
import { json } from "../../json.ts";
import { eventType, noContent } from "../../log/event-type.ts";
import { budgetSchema } from "../budget/events.ts";

/** From the first served to the last. */
export const PRIORITIES = ["URGENT", "HIGH", "NORMAL", "LOW"] as const;
export type Priority = (typeof PRIORITIES)[number];

const explanation = z.object({ message: z.string() });

export const lifecycleEvents = {
  TaskStarted: eventType(
    z.object({
      task: z.string(),
      agent: z.string(),
      agentVersion: z.string(),
      subjectRef: z.string().nullable(),
      conversation: z.boolean(),
      priority: z.enum(PRIORITIES),
      budget: budgetSchema,
      maxRepeats: z.int(),
      idleMs: z.int(),
    }),
    z.object({ goal: z.string(), context: json, idempotencyKey: z.string().nullable() }),
  ),
  TaskPaused: eventType(
    z.object({ cause: z.enum(["request", "model", "repetition", "crashes"]) }),
    explanation.nullable(),
  ),
  TaskResumed: eventType(z.object({}), noContent),
  TaskCompleted: eventType(z.object({}), noContent),
  TaskFailed: eventType(z.object({ cause: z.enum(["refusal", "length"]) }), explanation),
  TaskCancelled: eventType(z.object({}), explanation.nullable()),
};
