import { isJsonObject, type Json, type JsonObject, sameJson } from "../core/json.ts";

/** Converts a tool's input to JSON for people and the log, since a schema can produce values that JSON lacks. */
export function inputAsJson(input: unknown): Json {
  const shown = (_key: string, value: unknown) => {
    if (value instanceof Map || value instanceof Set) return [...value];
    return typeof value === "bigint" || value instanceof RegExp ? String(value) : value;
  };
  return JSON.parse(JSON.stringify(input, shown) ?? "null");
}

/** Fills in the defaults that an earlier parse chose, since a default such as a new id would differ each time. */
export function withDefaultsFrom(args: Json, earlier: Json | undefined): Json {
  if (Array.isArray(args) && Array.isArray(earlier)) return args.map((item, i) => withDefaultsFrom(item, earlier[i]));
  if (!isJsonObject(args) || !isJsonObject(earlier)) return args;
  const given = Object.entries(args).map(([key, value]) => [key, withDefaultsFrom(value, field(earlier, key))]);
  return { ...earlier, ...Object.fromEntries(given) };
}

interface ArgumentEdit {
  /** What the approver wrote, what the schema made of it, and what the call had before. */
  written: Json | undefined;
  input: Json | undefined;
  before: Json | undefined;
}

/**
 * The paths of the keys in an edit that the tool would not act on: those that its schema drops, and new ones that it
 * lets through without listing them. A key that is as it was written `earlier` is not the editor's doing.
 */
export function ignoredKeys(
  { written, input, before }: ArgumentEdit,
  schema: Json | undefined,
  earlier?: Json,
): string[] {
  if (typeof written !== "object" || written === null) return [];
  const rules: JsonObject = isJsonObject(schema) ? schema : {};
  const listsAll = isJsonObject(rules.properties) && !OTHER_KEYS.some((keyword) => rules[keyword]);
  return Object.entries(written).flatMap(([key, value]) => {
    if (sameJson(value, field(earlier, key))) return [];
    const inner = { written: value, input: field(input, key), before: field(before, key) };
    const declared = Array.isArray(written) ? (rules.items ?? {}) : field(rules.properties, key);
    const isDropped = isJsonObject(input) && inner.input === undefined;
    if (declared === undefined && (isDropped || (listsAll && inner.before === undefined))) return [key];
    return ignoredKeys(inner, declared, field(earlier, key)).map((path) => `${key}.${path}`);
  });
}

const OTHER_KEYS = ["additionalProperties", "patternProperties", "allOf", "anyOf", "oneOf", "$ref", "if"];

/** Whether the input holds a value that the approver neither wrote nor was shown, or lacks one that they were shown and kept. */
export function hasUnseenChange({ written, input, before }: ArgumentEdit): boolean {
  if (sameJson(input, written) || sameJson(input, before)) return false;
  if (typeof input !== "object" || input === null) return true;
  const kept = isJsonObject(written) ? Object.keys(written).filter((key) => field(before, key) !== undefined) : [];
  if (kept.some((key) => field(input, key) === undefined)) return true;
  return Object.entries(input).some(([key, value]) =>
    hasUnseenChange({ written: field(written, key), input: value, before: field(before, key) }),
  );
}

function field(value: Json | undefined, key: string): Json | undefined {
  return typeof value === "object" && value !== null && Object.hasOwn(value, key)
    ? (value as JsonObject)[key]
    : undefined;
}
