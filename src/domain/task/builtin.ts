import type { z } from "zod";
import type { Effect, ToolSpec } from "./tool-rules.ts";

/** What the model is told of a tool that comes with Perdure. */
export interface BuiltinSpec<Input> {
  description: string;
  input: z.ZodType<Input>;
  reach: ToolSpec["reach"];
  effect: Effect;
  timeoutMs?: number;
  /** Set if each agent is shown its own form of the input schema. */
  tailored?: true;
}

/** Declares a tool that changes nothing but its own task. */
export function taskTool<Input>(description: string, input: z.ZodType<Input>): BuiltinSpec<Input> {
  return { description, input, reach: "task", effect: "read" };
}
