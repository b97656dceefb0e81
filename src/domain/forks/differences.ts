import { sha256 } from "../core/digest.ts";
import type { Json } from "../core/json.ts";
import { canonicalJson, isJsonObject } from "../core/json.ts";
import { parseArguments } from "../task/call-payloads.ts";

export interface Difference {
  /** A path such as `messages[0].content`. */
  path: string;
  a: Json;
  b: Json;
}

const DIFFERENCES_MAX = 20;

/**
 * Lists the smallest parts in which two values differ, with null for a missing part. Past `DIFFERENCES_MAX`, a last
 * entry counts the rest in its path.
 */
export function differencesBetween(a: Json | undefined, b: Json | undefined): Difference[] {
  const found: Difference[] = [];
  let more = 0;
  const compare = (ours: Json | undefined, theirs: Json | undefined, path: string): void => {
    if (ours === theirs) return;
    if (Array.isArray(ours) && Array.isArray(theirs)) {
      for (let index = 0; index < Math.max(ours.length, theirs.length); index++)
        compare(ours[index], theirs[index], `${path}[${index}]`);
    } else if (isJsonObject(ours) && isJsonObject(theirs)) {
      for (const key of new Set([...Object.keys(ours), ...Object.keys(theirs)]))
        compare(ours[key], theirs[key], path ? `${path}.${key}` : key);
    } else if (found.length < DIFFERENCES_MAX) found.push({ path, a: ours ?? null, b: theirs ?? null });
    else more++;
  };
  compare(a, b, "");
  return more > 0 ? [...found, { path: `(${more} more differences)`, a: null, b: null }] : found;
}

/** A key that is equal for calls which differ only in how their arguments are formatted. */
export function callKey({ name, arguments: written }: { name: string; arguments: string }): string {
  return sha256(`${name} ${canonicalJson(parseArguments(written) ?? written)}`).slice(0, 32);
}
