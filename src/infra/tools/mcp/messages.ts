import { ErrorCode, type JSONRPCErrorResponse, type RequestId } from "@modelcontextprotocol/sdk/types.js";
import { parseJson } from "../../../domain/core/json.ts";
import { exceededJsonLimit, JSON_LIMIT_MESSAGES, MAX_JSON_LIMITS } from "../../../domain/core/json-size.ts";

export const ANSWER_MAX_BYTES = 64 * 1024 * 1024;
export const TOO_LONG = `it is longer than ${ANSWER_MAX_BYTES} bytes`;

/**
 * A server's message in a form that is safe for the SDK to parse. That would round large integers and take any number
 * of values, so `structuredContent` becomes a string of its JSON text, and what is still too much becomes an error.
 */
export function safeToParse(message: string): string {
  const result = fieldIn(message, 0, "result");
  const data = result && fieldIn(message, result[0], "structuredContent");
  const text = data
    ? message.slice(0, data[0]) + JSON.stringify(message.slice(...data).trim()) + message.slice(data[1])
    : message;
  const limit = exceededJsonLimit(text, { ...MAX_JSON_LIMITS, jsonDepth: Infinity });
  if (!limit) return text;
  const id = result && fieldIn(text, 0, "id");
  const named = id && id[1] - id[0] < 100 ? parseJson(text.slice(...id)) : undefined;
  // The SDK's own ids are not negative, so it drops the error for a message that answers no request.
  const request = typeof named === "number" || typeof named === "string" ? named : -1;
  return JSON.stringify(lost(request, `it ${JSON_LIMIT_MESSAGES[limit]} (the limit is ${MAX_JSON_LIMITS[limit]})`));
}

export function lost(id: RequestId, why: string): JSONRPCErrorResponse {
  return { jsonrpc: "2.0", id, error: { code: ErrorCode.ConnectionClosed, message: `The answer was lost: ${why}.` } };
}

/** Where the value of a field begins and ends, in the object that is next in the text after `from`. */
function fieldIn(text: string, from: number, name: string): [number, number] | undefined {
  let at = from;
  while (text.charAt(at) !== "" && text.charAt(at) <= " ") at++;
  if (text[at] !== "{") return undefined;
  do {
    const colon = endOfValue(text, at + 1);
    if (text[colon] !== ":") return undefined;
    const end = endOfValue(text, colon + 1);
    if (text.slice(at + 1, colon).trim() === `"${name}"`) return [colon + 1, end];
    at = end;
  } while (text[at] === ",");
  return undefined;
}

function endOfValue(text: string, from: number): number {
  let depth = 0;
  for (let at = from; at < text.length; at++) {
    const char = text[at];
    if (char === '"') {
      for (at++; at < text.length && text[at] !== '"'; at++) if (text[at] === "\\") at++;
    } else if (char === "{" || char === "[") depth++;
    else if (char === "}" || char === "]" ? depth-- === 0 : depth === 0 && (char === "," || char === ":")) return at;
  }
  return text.length;
}
