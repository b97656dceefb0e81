import type { AgentDefinition, StageDefinition } from "../../agent/definition.ts";
import type { Json } from "../../json.ts";
import { MEMORY_TOOL_NAMES } from "../../memory/tools.ts";
import { asText, cutToBytes } from "../../text.ts";
import type { CallEnding } from "./payloads.ts";
import type { CallSummary } from "./state.ts";

/** Calls as a model is told of them when they are not among its turns: in a new stage, or as the parent of a failed child. */

const LIST_MAX_BYTES = 16_000;
const VALUE_MAX_BYTES = 2000;

export interface CallPayloads {
  input: Json | undefined;
  ending: CallEnding | undefined;
}

/**
 * Irreversible calls come first, and the newest of each effect. Reads are shown only to a stage that has run before.
 * The task's own state and its files are in the state bar, and a memory must not be copied to where it cannot be forgotten.
 */
export function callsForStage<C extends CallSummary>(
  calls: readonly C[],
  agent: AgentDefinition,
  stage: StageDefinition,
  hasRun: boolean,
): C[] {
  const reachesWorld = ({ tool, effect }: C) =>
    effect === "irreversible" || agent.tools.some(({ name, reach }) => name === tool && reach === "world");
  const relevant = calls
    .filter((call) => stage.tools.includes(call.tool ?? "") && !MEMORY_TOOL_NAMES.includes(call.tool ?? ""))
    .filter(reachesWorld)
    .reverse();
  const effectOf = ({ effect, tool }: C) => effect ?? agent.tools.find(({ name }) => name === tool)?.effect;
  return ["irreversible", "idempotent", ...(hasRun ? ["read"] : [])].flatMap((effect) =>
    relevant.filter((call) => effectOf(call) === effect),
  );
}

/** One line a call, as many as fit, and a count of the rest. */
export async function listCalls<C extends CallSummary>(
  calls: readonly C[],
  payloadsOf: (call: C) => Promise<CallPayloads>,
): Promise<string> {
  const lines: string[] = [];
  let room = LIST_MAX_BYTES;
  for (const call of calls) {
    const line = lineOf(call, await payloadsOf(call));
    room -= Buffer.byteLength(line);
    if (room < 0) return [...lines, `[Left out: ${calls.length - lines.length} more calls.]`].join("\n");
    lines.push(line);
  }
  return lines.join("\n");
}

function lineOf({ id, tool }: CallSummary, { input, ending }: CallPayloads): string {
  const outcome = !ending
    ? "has no known outcome"
    : ending.ok
      ? `succeeded: ${shown(ending.value)}`
      : `did not succeed: ${shown(ending.prefix + ending.value)}`;
  return `Call ${id}, ${tool} ${shown(input ?? null)}, ${outcome}`;
}

/** As JSON, so that no value can pass for another line. */
function shown(value: Json): string {
  const whole = JSON.stringify(value);
  const kept = cutToBytes(whole, VALUE_MAX_BYTES);
  return kept === whole ? whole : `${kept} [Cut: ${Buffer.byteLength(asText(value))} bytes in all.]`;
}
