import { z } from "zod";
import { jsonObject } from "../core/json.ts";
import { eventType } from "../log/event-type.ts";
import { memoryRulesSchema } from "../memory/task-events.ts";
import { budgetSchema } from "../task/budget-limits.ts";

export const upgradeEvents = {
  /**
   * The task moves to another version of its agent. The event has what `TaskStarted` has of a version, as it is to
   * hold from here on. The content has the state fields, if a migration changed them.
   */
  TaskUpgraded: eventType(
    z.object({
      from: z.string(),
      agentVersion: z.string(),
      budget: budgetSchema,
      maxRepeats: z.int(),
      idleMs: z.int(),
      maxDepth: z.int(),
      undoOnFailure: z.boolean(),
      /** How many answers may fail verification. It is null if answers are not verified. */
      answers: z.int().nullable(),
      /** The stage that is under way or due, as the new version has it. */
      stage: z.object({ name: z.string(), restarts: z.int(), steps: z.int().nullable() }).nullable(),
      memory: memoryRulesSchema.nullable(),
    }),
    z.object({ fields: jsonObject }).nullable(),
    {
      says: (_data, who) => `${who} upgraded the task to another version of its agent.`,
      quotedInState: true,
      logLevel: "info",
      checkpoint: () => ({ label: "Before upgrade", before: true }),
    },
  ),
};
