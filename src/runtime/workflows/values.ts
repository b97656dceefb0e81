import { messageOf } from "../../domain/core/errors.ts";
import type { Json } from "../../domain/core/json.ts";
import { sizeProblem } from "../../domain/core/json-size.ts";
import type { Limits } from "../core/limits.ts";
import { RESULT_DEPTH_MAX } from "../tools/executor.ts";

/** A copy of one of the code's values as the log will hold it. It throws if JSON would lose the value, or it is too large. */
export function storable(what: string, value: unknown, { toolResultBytes, jsonValues }: Limits): Json {
  // JSON keeps any text as it is, and needs at most 6 bytes for a character.
  if (typeof value === "string" && 6 * value.length + 2 <= toolResultBytes) return value;
  let text: string;
  try {
    text = JSON.stringify(value, refuseLosses) ?? "null";
  } catch (error) {
    throw new TypeError(`${what} is not JSON: ${messageOf(error)}`);
  }
  const bytes = Buffer.byteLength(text);
  if (bytes > toolResultBytes)
    throw new RangeError(`${what} has ${bytes} bytes, and limits.toolResultBytes is ${toolResultBytes}.`);
  const problem = sizeProblem(text, { jsonDepth: RESULT_DEPTH_MAX, jsonValues });
  if (problem) throw new RangeError(`${what} is too large. ${problem}`);
  return JSON.parse(text);
}

const LOST_IN_JSON = [Map, Set, Promise, Response, RegExp, ArrayBuffer];

function refuseLosses(_key: string, value: unknown): unknown {
  if (typeof value !== "object" || value === null) return value;
  if (value instanceof Error) return { ...value, name: value.name, message: value.message };
  if (ArrayBuffer.isView(value) || LOST_IN_JSON.some((kind) => value instanceof kind))
    throw new Error(`a ${value.constructor.name} cannot be stored.`);
  return value;
}
