import { z } from "zod";
import { describeIssues } from "../../../domain/core/errors.ts";
import { isJsonObject, jsonObject, nestsDeeperThan } from "../../../domain/core/json.ts";
import { singleLine } from "../../../domain/core/text.ts";

const SCHEMA_DEPTH_MAX = 64;

/** The SDK's own schema refuses the whole page for one tool that is unusual. */
export const pageSchema = z.object({ tools: z.array(z.unknown()).nullish(), nextCursor: z.string().nullish() });

/** An invalid hint counts as absent, which is the safe default for each of them. */
const hint = z.boolean().optional().catch(undefined);
const text = z.string().optional().catch(undefined);

const toolSchema = z.object({
  name: z.string().min(1),
  title: text,
  description: text,
  annotations: z.object({ readOnlyHint: hint, idempotentHint: hint, destructiveHint: hint }).catch({}),
  inputSchema: z.preprocess(
    (schema) => (schema === undefined || schema === null || schema === true ? {} : schema),
    jsonObject
      .refine((schema) => [schema.type ?? "object"].flat().includes("object"), "it does not describe an object")
      .refine(
        (schema) => !nestsDeeperThan(schema, SCHEMA_DEPTH_MAX),
        `it nests deeper than ${SCHEMA_DEPTH_MAX} levels`,
      ),
  ),
});
export type ListedTool = z.infer<typeof toolSchema>;

export interface Listing {
  tools: ListedTool[];
  /** A line for each tool that cannot be used, with the reason. */
  leftOut: string[];
}

export function listingOf(entries: unknown[]): Listing {
  const tools = new Map<string, ListedTool>();
  const leftOut: string[] = [];
  for (const entry of entries) {
    const { data: tool, error } = toolSchema.safeParse(entry);
    const label = isJsonObject(entry) && typeof entry.name === "string" ? singleLine(entry.name, 80) : "A tool";
    if (!tool) leftOut.push(`${label} (${describeIssues(error).join("; ")})`);
    else if (!tools.has(tool.name)) tools.set(tool.name, tool);
  }
  return { tools: [...tools.values()], leftOut };
}
