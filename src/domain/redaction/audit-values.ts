import { sha256 } from "../core/digest.ts";
import { canonicalJson, type Json } from "../core/json.ts";
import { truncate } from "../core/text.ts";

const VALUE_MAX_BYTES = 256;

/** An audit field's value as the log keeps it. A long value becomes its beginning and a digest of the whole. */
export function auditValue(value: Json): Json {
  const text = typeof value === "string" ? value : canonicalJson(value);
  return Buffer.byteLength(text) > VALUE_MAX_BYTES
    ? `${truncate(text, VALUE_MAX_BYTES)} sha256:${sha256(text)}`
    : value;
}

/** Every form in which the log may hold that value. Release 0.1.0 kept only the beginning of a long one. */
export function storedForms(value: Json): Json[] {
  const stored = auditValue(value);
  if (stored === value) return [value];
  return [value, stored, truncate(typeof value === "string" ? value : JSON.stringify(value), VALUE_MAX_BYTES)];
}
