import { z } from "zod";
import { eventType, noContent } from "../../log/event-type.ts";
import { failureCauseSchema } from "../lifecycle/events.ts";

/** Where the payloads are of the calls that a stage is shown, and how many such calls there were. */
const earlierCallsSchema = z.object({
  listed: z.array(
    z.object({
      id: z.string(),
      tool: z.string().nullable(),
      index: z.int(),
      requestRevision: z.int(),
      editRevision: z.int().nullable(),
      outcomeRevision: z.int().nullable(),
    }),
  ),
  count: z.int(),
});
export type EarlierCalls = z.infer<typeof earlierCallsSchema>;

export const stageEvents = {
  StageStarted: eventType(
    z.object({
      stage: z.string(),
      attempt: z.int(),
      mayRestart: z.boolean(),
      steps: z.int().nullable(),
      answers: z.int(),
      earlierCalls: earlierCallsSchema.optional(),
    }),
    noContent,
  ),
  /** `output` is the revision of the reply, or of the result that was read from it. */
  StageCompleted: eventType(z.object({ stage: z.string(), output: z.int(), next: z.string().nullable() }), noContent),
  StageFailed: eventType(z.object({ stage: z.string(), cause: failureCauseSchema }), z.object({ message: z.string() })),
};
