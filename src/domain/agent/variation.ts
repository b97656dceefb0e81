import { z } from "zod";
import { jsonObject } from "../core/json.ts";
import { modelSettingsSchema } from "./definition.ts";

export const FORK_TOOLS = ["RECORDED", "SIMULATED", "LIVE"] as const;
export type ForkTools = (typeof FORK_TOOLS)[number];

export const toolTextsSchema = z.array(z.object({ name: z.string(), description: z.string(), parameters: jsonObject }));

/** What differs from the agent version. Instructions and `toolTexts` are a caller's text, and are in the event's content. */
export const variationSchema = z.object({
  models: z.array(modelSettingsSchema).optional(),
  toolNames: z.array(z.string()).optional(),
});
export type Variation = z.infer<typeof variationSchema> & {
  instructions?: string;
  toolTexts?: z.infer<typeof toolTextsSchema>;
};
