import { z } from "zod";

/** What woke the agent, when no caller did. */
export const originSchema = z.object({
  /** Null for a follow-up. */
  trigger: z.string().nullable(),
  /** The stream whose event asked for the task. */
  stream: z.string(),
  /** The triggers that led to it, its own included. */
  chain: z.array(z.string()),
  /** The tasks whose ends fired it, and whose results it was given. */
  after: z.array(z.string()).optional(),
});

export type Origin = z.infer<typeof originSchema>;
