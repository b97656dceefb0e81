import { z } from "zod";
import type { BuiltinSpec } from "../task/builtin.ts";
import { taskTool } from "../task/builtin.ts";
import type { MemoryKind } from "./events.ts";

const kindWord = z.enum(["fact", "preference", "episode", "procedure"]);
export const kindNamed = (word: z.infer<typeof kindWord>): MemoryKind => word.toUpperCase() as MemoryKind;

export const newMemorySchema = z.strictObject({
  kind: kindWord,
  text: z.string().trim().min(1).max(8000).describe("One statement that stands by itself."),
  key: z
    .string()
    .max(200)
    .optional()
    .describe('What it is about, such as "employer". It takes the place of the memory with the same key.'),
  importance: z.number().min(0).max(1).optional(),
});

export const REMEMBER: BuiltinSpec<z.infer<typeof newMemorySchema> & { expiresIn?: string; space?: string }> = {
  description:
    "Store something for later tasks about this subject. Store only what is new, never what you were shown from memory.",
  input: newMemorySchema.extend({
    expiresIn: z.string().max(100).optional().describe('Such as "30 days".'),
    space: z.string().optional().describe("A space that other agents can read."),
  }),
  reach: "world",
  effect: "idempotent",
  tailored: true,
};

export const RECALL = taskTool(
  "Search your memory of this subject. The query may name a time, such as yesterday. With no query, it lists facts, preferences and procedures, the most important first.",
  z.strictObject({
    query: z.string().max(2000).optional(),
    kind: kindWord.optional(),
    limit: z.int().min(1).max(50).optional(),
    offset: z.int().min(0).max(100_000).optional(),
  }),
);

export const FORGET: BuiltinSpec<{ id: string }> = {
  description: "Delete a memory for good, when the user asks for that. To correct one, store another under its key.",
  input: z.strictObject({ id: z.string().max(64) }),
  reach: "world",
  effect: "idempotent",
};

export const MEMORY_TOOL_NAMES = ["remember", "recall", "forget"];
