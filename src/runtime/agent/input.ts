import { messageOf } from "../../domain/core/errors.ts";
import { type Json, parseJson } from "../../domain/core/json.ts";
import { inputAsJson } from "../../domain/task/call-input.ts";
import type { Clock } from "../core/clock.ts";
import { withDeadline } from "../core/deadline.ts";
import type { Deployment } from "../tools/deployment.ts";

const TIMEOUT_MS = 10_000;

type Checked = { input: Json } | { problem: string };

/**
 * Parses a task's input by the schema of what it runs. Where no input is given, the goal stands for it: as JSON, as
 * text, or as no fields at all, whichever the schema takes first.
 */
export async function checkInput(
  { code }: Deployment,
  agent: string,
  { goal, input }: { goal: string; input?: Json | undefined },
  clock: Clock,
): Promise<Checked> {
  const schema = code.get(agent)?.input;
  const written = input === undefined ? parseJson(goal) : input;
  if (!schema)
    return { input: written !== undefined && (input !== undefined || typeof written === "object") ? written : goal };
  const candidates = [...(written === undefined ? [] : [written]), ...(input === undefined ? [goal] : [])];
  const problems: string[] = [];
  for (const candidate of written === undefined ? [...candidates, {}] : candidates) {
    try {
      const parsed = await withDeadline(clock, TIMEOUT_MS, undefined, () =>
        schema.validate(structuredClone(candidate)),
      );
      if ("input" in parsed) return { input: inputAsJson(parsed.input) };
      problems.push(parsed.problem);
    } catch (error) {
      problems.push(messageOf(error));
    }
  }
  const wantsFields = written === undefined && schema.json.type === "object";
  return { problem: `The input of ${agent} is not valid: ${wantsFields ? problems.at(-1) : problems[0]}` };
}
