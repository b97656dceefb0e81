import { badInput } from "../../domain/core/errors.ts";
import { isJsonObject, type Json, parseJson } from "../../domain/core/json.ts";
import { storedForms } from "../../domain/redaction/audit-values.ts";
import type { Condition } from "../engine/listing.ts";
import { cleanJson } from "../engine/projection.ts";

const FIELDS_MAX = 100;

/** For rows whose `audit_fields` contain these. */
export function auditFieldConditions(wanted: Json | undefined): Condition[] {
  if (wanted === undefined) return [];
  if (!isJsonObject(wanted)) throw badInput('"auditFields" must be an object, such as {"order": "1182"}.');
  const fields = Object.entries(wanted);
  if (fields.length > FIELDS_MAX) throw badInput(`"auditFields" can name at most ${FIELDS_MAX} fields.`);
  if (fields.length === 0) return [["audit_fields @> ?", "{}"]];
  return fields.map(([name, value]) => [
    "audit_fields @> any(?::jsonb[])",
    printedAlike(value)
      .flatMap(storedForms)
      .map((each) => cleanJson({ [name]: each })),
  ]);
}

/** A list prints the number 40 and the text "40" the same way, so whoever searches cannot know which was stored. */
function printedAlike(value: Json): Json[] {
  if (typeof value !== "string") return [value, JSON.stringify(value)];
  const parsed = parseJson(value);
  return parsed !== undefined && typeof parsed !== "string" && JSON.stringify(parsed) === value
    ? [value, parsed]
    : [value];
}
