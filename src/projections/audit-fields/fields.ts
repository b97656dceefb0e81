import { badInput } from "../../domain/core/errors.ts";
import { isJsonObject, type Json, type JsonObject, parseJson } from "../../domain/core/json.ts";
import { storedForms } from "../../domain/redaction/audit-values.ts";
import type { Condition } from "../engine/conditions.ts";
import { hasKey } from "../engine/packs.ts";
import { cleanJson, cleanText } from "../engine/projection.ts";

const FIELDS_MAX = 100;
const ANY_FIELDS = "";

/** As `auditFieldTokens`, in SQL, for the keys of packs. */
export const AUDIT_FIELD_KEYS = {
  audit_field: `unnest(case when audit_fields is not null then array['${ANY_FIELDS}'] || array(
    select key || '=' || case when jsonb_typeof(value) in ('object', 'array', 'null') then '' else value #>> '{}' end
    from jsonb_each(audit_fields)) end)`,
};

/** Postgres writes out a number that JavaScript gives an exponent, so its token would differ. */
function packsWith(tokens: string[]): string | undefined {
  return hasKey("audit_field", tokens.some((token) => /\de[+-]\d+$/.test(token)) ? ANY_FIELDS : tokens);
}

/** For rows whose `audit_fields` contain these. */
export function auditFieldConditions(wanted: Json | undefined): Condition[] {
  if (wanted === undefined) return [];
  const fields = wantedForms(wanted);
  if (fields.length === 0) return [["audit_fields @> ?", "{}", packsWith([ANY_FIELDS])]];
  return fields.map(([name, forms]) => [
    "audit_fields @> any(?::jsonb[])",
    forms.map((each) => cleanJson({ [name]: each })),
    packsWith(forms.map((each) => tokenOf(name, each))),
  ]);
}

/** For a test in memory. Fields that meet the conditions have a token of each of these lists, and so may others. */
export function wantedTokens(wanted: Json | undefined): string[][] {
  if (wanted === undefined) return [];
  const fields = wantedForms(wanted);
  if (fields.length === 0) return [[ANY_FIELDS]];
  return fields.map(([name, forms]) => forms.map((each) => tokenOf(name, each)));
}

export function auditFieldTokens(fields: JsonObject): string[] {
  return [ANY_FIELDS, ...Object.entries(fields).map(([name, value]) => tokenOf(name, value))];
}

/** An object or a list also matches one that has more in it, so only its name counts. */
function tokenOf(name: string, value: Json): string {
  return cleanText(`${name}=${typeof value === "object" ? "" : value}`);
}

/** Each field's name, with the values that match. */
function wantedForms(wanted: Json): [string, Json[]][] {
  if (!isJsonObject(wanted)) throw badInput('"auditFields" must be an object, such as {"order": "1182"}.');
  const fields = Object.entries(wanted);
  if (fields.length > FIELDS_MAX) throw badInput(`"auditFields" can name at most ${FIELDS_MAX} fields.`);
  return fields.map(([name, value]) => [name, printedAlike(value).flatMap(storedForms)]);
}

/** A list prints the number 40 and the text "40" the same way, so whoever searches cannot know which was stored. */
function printedAlike(value: Json): Json[] {
  if (typeof value !== "string") return [value, JSON.stringify(value)];
  const parsed = parseJson(value);
  return parsed !== undefined && typeof parsed !== "string" && JSON.stringify(parsed) === value
    ? [value, parsed]
    : [value];
}
