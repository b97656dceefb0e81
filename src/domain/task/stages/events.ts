import { z } from "zod";
import { eventType, noContent } from "../../log/event-type.ts";
import { failureCauseSchema } from "../lifecycle/events.ts";

export const stageEvents = {
  StageStarted: eventType(
    z.object({
      stage: z.string(),
      attempt: z.int(),
      mayRestart: z.boolean(),
      steps: z.int().nullable(),
      answers: z.int(),
      /** Whether its content tells the model of earlier calls. */
      noted: z.literal(true).optional(),
    }),
    z.object({ message: z.string() }).nullable(),
  ),
  /** `output` is the revision of the reply, or of the result that was read from it. */
  StageCompleted: eventType(z.object({ stage: z.string(), output: z.int(), next: z.string().nullable() }), noContent),
  StageFailed: eventType(z.object({ stage: z.string(), cause: failureCauseSchema }), z.object({ message: z.string() })),
};
