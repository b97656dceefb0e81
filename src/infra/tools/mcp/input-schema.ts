import { canonicalJson, isJsonObject, type Json, type JsonObject } from "../../../domain/core/json.ts";

/** Providers refuse a whole request if one tool's schema has any of these at its root. */
const NOT_AT_ROOT = ["anyOf", "oneOf", "allOf", "not", "enum", "$ref"];

/** A server's schema as a plain object of named fields, which every provider takes. What that drops is put in words. */
export function shownSchema(schema: JsonObject): JsonObject {
  const entries = Object.entries(schema);
  const dropped = entries.filter(([key]) => NOT_AT_ROOT.includes(key));
  const shown: JsonObject = {
    ...Object.fromEntries(entries.filter((entry) => !dropped.includes(entry))),
    type: "object",
  };
  if (schema.properties !== undefined || dropped.length > 0) shown.properties = fieldsOf(schema);
  if (!Array.isArray(schema.required)) delete shown.required;
  if (dropped.length === 0) return shown;
  const rule = `The arguments must also match this JSON Schema: ${JSON.stringify(Object.fromEntries(dropped))}`;
  return { ...shown, description: [schema.description, rule].filter((part) => typeof part === "string").join(" ") };
}

/** The fields of the schema and of all its alternatives. One that they describe differently may be any of those. */
function fieldsOf(root: JsonObject): JsonObject {
  const variants = new Map<string, Map<string, JsonObject>>();
  // A set is iterated as it grows, and visits a schema that refers to itself once.
  const branches = new Set([root]);
  for (const { properties, anyOf, oneOf, allOf, $ref } of branches) {
    for (const inner of [anyOf, oneOf, allOf, referredTo(root, $ref)].flat())
      if (isJsonObject(inner)) branches.add(inner);
    for (const [name, given] of Object.entries(isJsonObject(properties) ? properties : {})) {
      if (given === false) continue;
      const field = isJsonObject(given) ? given : {};
      variants.set(name, (variants.get(name) ?? new Map()).set(canonicalJson(field), field));
    }
  }
  return Object.fromEntries(
    [...variants].map(([name, forms]) => {
      const [first = {}, ...others] = forms.values();
      return [name, others.length === 0 ? first : { anyOf: [first, ...others] }];
    }),
  );
}

function referredTo(root: JsonObject, ref: Json | undefined): Json | undefined {
  if (typeof ref !== "string" || !ref.startsWith("#/")) return undefined;
  const step = (inner: Json | undefined, key: string) => (isJsonObject(inner) ? inner[key] : undefined);
  return ref.split("/").slice(1).reduce(step, root);
}
