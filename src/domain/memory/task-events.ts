import { z } from "zod";
import { jsonObject } from "../core/json.ts";
import { eventType, noContent } from "../log/event-type.ts";

export const memoryRulesSchema = z.object({
  /** How much of a prompt memories may take. */
  tokens: z.int(),
  /** What is stored when the task ends. */
  leaves: z.enum(["episode", "answer", "nothing"]),
  extracts: z.boolean(),
});

export const recallEvents = {
  /** The content is what the prompt holds from now on. There is none when that is as before, or a tool asked. */
  MemoriesRecalled: eventType(
    z.object({
      by: z.enum(["prompt", "tool"]),
      /** The best first. */
      retrieved: z.array(z.object({ id: z.string(), score: z.number() })),
      shown: z.array(z.string()),
      /** Left out for saying what has since been corrected. */
      overtaken: z.array(z.string()),
      /** How many facts, preferences and procedures had no room. */
      omitted: z.int().optional(),
    }),
    z.object({ memories: z.array(jsonObject) }).nullable(),
    { derived: true, unsearched: true },
  ),
  /** That task has been given the user's messages up to the revision `upTo`. */
  ExtractionStarted: eventType(z.object({ task: z.string(), upTo: z.int() }), noContent),
  MemoriesLeft: eventType(z.object({ memories: z.array(z.string()) }), noContent),
};
