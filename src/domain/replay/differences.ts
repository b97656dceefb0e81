import { sha256 } from "../digest.ts";
import type { Json } from "../json.ts";
import { canonicalJson, isJsonObject } from "../json.ts";
import { parseArguments } from "../task/calls/payloads.ts";

export interface Difference {
  /** Such as `messages[0].content`. */
  path: string;
  a: Json;
  b: Json;
}

const DIFFERENCES_MAX = 20;

/** The smallest parts in which two values differ, up to a bound. What one of them lacks is null. */
export function differencesBetween(
  a: Json | undefined,
  b: Json | undefined,
  path = "",
  found: Difference[] = [],
): Difference[] {
  if (found.length >= DIFFERENCES_MAX || a === b) return found;
  if (Array.isArray(a) && Array.isArray(b)) {
    for (let index = 0; index < Math.max(a.length, b.length); index++)
      differencesBetween(a[index], b[index], `${path}[${index}]`, found);
  } else if (isJsonObject(a) && isJsonObject(b)) {
    for (const key of new Set([...Object.keys(a), ...Object.keys(b)]))
      differencesBetween(a[key], b[key], path ? `${path}.${key}` : key, found);
  } else found.push({ path, a: a ?? null, b: b ?? null });
  return found;
}

/** The same for calls that differ only in how their arguments are written. */
export function callKey({ name, arguments: written }: { name: string; arguments: string }): string {
  return sha256(`${name} ${canonicalJson(parseArguments(written) ?? written)}`).slice(0, 32);
}
