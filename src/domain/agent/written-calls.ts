import { isJsonObject, type Json, parseJson } from "../core/json.ts";

/** What the chat templates of Qwen, Hermes, Llama, Mistral, Granite and others put before a call. */
const MARKER = String.raw`(?:<\|?(?:tool_calls?|function_calls?|python_tag)\|?>|\[TOOL_CALLS\]|<function=)`;
const OPENS_WITH_MARKER = new RegExp(`^${MARKER}`);
const HAS_MARKER = new RegExp(MARKER);
const MARKER_STARTS_LINE = new RegExp(`^${MARKER}`, "m");
const ENDS_WITH_CLOSING_TAG = /<\/(?:tool_calls?|function_calls?|function)>$/;
/** Finds the first call's name in JSON that does not parse, such as several calls in a row. */
const FIRST_CALL = /^(?:\[\s*)?\{\s*"name"\s*:\s*"([^"]*)"\s*,\s*"(?:arguments|parameters)"\s*:/;

/**
 * Whether the text is an attempt at a call that the server did not parse. Text that goes on after a call only quotes it.
 * Bare JSON could be an answer, so it counts only if it names one of these tools.
 */
export function isWrittenCall(reply: string, tools: readonly string[]): boolean {
  const text = withoutFence(reply.trim());
  const endsAsJson = text.endsWith("}") || text.endsWith("]");
  if (ENDS_WITH_CLOSING_TAG.test(text) && HAS_MARKER.test(text)) return true;
  if (endsAsJson && MARKER_STARTS_LINE.test(text)) return true;
  if (OPENS_WITH_MARKER.test(text) && tools.some((tool) => text.includes(tool))) return true;
  if (!endsAsJson) return false;
  const value = parseJson(text);
  const names = value === undefined ? [FIRST_CALL.exec(text)?.[1]] : callsIn(value).map(nameOf);
  return tools.some((tool) => names.includes(tool));
}

function withoutFence(text: string): string {
  if (!text.startsWith("```") || !text.endsWith("```")) return text;
  return text.slice(3, -3).replace(/^\w*/, "").trim();
}

function callsIn(value: Json): Json[] {
  const calls = isJsonObject(value) ? (value.tool_calls ?? value.tool_call ?? value.function_call ?? value) : value;
  return Array.isArray(calls) ? calls : [calls];
}

function nameOf(call: Json): Json | undefined {
  const fields = isJsonObject(call) && isJsonObject(call.function) ? call.function : call;
  if (!isJsonObject(fields) || !["arguments", "parameters", "args", "input"].some((key) => key in fields)) return;
  return fields.name ?? fields.tool ?? fields.function;
}
