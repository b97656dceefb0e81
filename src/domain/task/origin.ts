import { z } from "zod";

/** What started the task, if no caller did. */
export const originSchema = z.object({
  /** The trigger's name, or null for a follow-up. */
  trigger: z.string().nullable(),
  /** The stream whose event asked for the task. */
  stream: z.string(),
  /** The triggers that led to the task, its own included. */
  chain: z.array(z.string()),
  /** The tasks whose endings fired the trigger, and whose results this task was given. */
  after: z.array(z.string()).optional(),
});

export type Origin = z.infer<typeof originSchema>;
