import { z } from "zod";
import { badInput } from "../core/errors.ts";
import type { BuiltinSpec } from "../task/builtin.ts";
import type { Effect } from "../task/tool-rules.ts";

const path = z.string().min(1).max(4096).describe("Relative to the workspace.");

function workspaceTool<Input>(effect: Effect, description: string, input: z.ZodType<Input>): BuiltinSpec<Input> {
  return { description, input, reach: "workspace", effect };
}

export const READ_FILE = workspaceTool(
  "read",
  "Read a text file in the workspace, whole or some of its lines.",
  z.strictObject({ path, fromLine: z.int().min(1).optional(), lines: z.int().min(1).optional() }),
);

export const LIST_FILES = workspaceTool(
  "read",
  "List the workspace's files, or those in one folder.",
  z.strictObject({ path: path.optional(), depth: z.int().min(1).max(20).optional().describe("Default: 3.") }),
);

export const WRITE_FILE = workspaceTool(
  "idempotent",
  "Write a text file in the workspace, with the folders that it needs.",
  z.strictObject({ path, text: z.string() }),
);

export const EDIT_FILE = workspaceTool(
  "idempotent",
  "Replace a text that a file holds exactly once.",
  z.strictObject({ path, old: z.string().min(1), new: z.string() }),
);

export const DELETE_FILE = workspaceTool("idempotent", "Delete a file in the workspace.", z.strictObject({ path }));

export const SHELL = workspaceTool(
  "idempotent",
  "Run a bash command in the workspace. The directory and exported variables carry over to the next command.",
  z.strictObject({
    command: z.string().min(1).max(100_000),
    timeoutSeconds: z.int().min(1).optional().describe("Default: 120."),
    background: z
      .boolean()
      .optional()
      .describe("For a server or watcher, which is then kept running. Anything else ends with its command."),
    restart: z
      .boolean()
      .optional()
      .describe("Whether a background command is safe to start again after a wait or a crash."),
  }),
);

export function applyEdit(text: string, edit: z.infer<typeof EDIT_FILE.input>): string {
  const [before, after, ...more] = text.split(edit.old);
  if (after === undefined) throw badInput("The file does not hold that text. Read it again.");
  if (more.length > 0)
    throw badInput(`The file holds that text ${more.length + 1} times. Give more of what is around it.`);
  return before + edit.new + after;
}
