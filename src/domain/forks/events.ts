import { z } from "zod";
import { FORK_TOOLS, variationSchema } from "../agent/variation.ts";
import { eventType, noContent } from "../log/event-type.ts";
import { lifecycleEvents } from "../task/events.ts";

export const forkEvents = {
  /** The first event of a fork's own stream. Its `prevHash` is `hash`, that of the parent's event at `revision`. */
  TaskForked: eventType(
    z.object({
      task: z.string(),
      parent: z.string(),
      revision: z.int(),
      hash: z.string(),
      /** The parent's last revision at the time, where its recording ends. */
      recordedUpTo: z.int(),
      tools: z.enum(FORK_TOOLS),
      agent: z.string(),
      agentVersion: z.string(),
      /** Whether the parent's own variation is dropped with its version. */
      afresh: z.boolean(),
      variation: variationSchema,
      /** Calls that the parent had under way, and may have finished. */
      doubted: z.array(z.string()),
      /** Set when it begins before the first step with another version, whose rules it takes. */
      start: lifecycleEvents.TaskStarted.data.nullable(),
      /** Whether its content has a message for the model. */
      noted: z.boolean(),
      editsGoal: z.boolean(),
    }),
    z.object({ instructions: z.string().optional(), goal: z.string().optional(), message: z.string().optional() }),
  ),
  /** The parent has nothing more to feed in. */
  RecordingEnded: eventType(z.object({}), noContent),
  /** In the task that was rolled back: its fork exists. */
  RollbackForked: eventType(z.object({ fork: z.string() }), noContent),
};
