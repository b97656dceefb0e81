import { Ajv, type ErrorObject } from "ajv";
import { Ajv2020 } from "ajv/dist/2020.js";
import addFormats from "ajv-formats";
import { z } from "zod";
import { describeIssues } from "../../domain/core/errors.ts";
import { type JsonObject, toJson } from "../../domain/core/json.ts";
import { memoize } from "../../domain/core/memoize.ts";
import type { Schema } from "../../runtime/tools/deployment.ts";

const PROBLEMS_SHOWN = 10;

/** Throws when the schema is not one that a model can be given. */
export function compileSchema(schema: z.ZodType | JsonObject): Schema {
  const compiled = "_zod" in schema ? fromZod(schema as z.ZodType) : fromJsonSchema(schema);
  const { $schema, ...json } = compiled.json;
  return { ...compiled, json };
}

export function toolInput(schema: z.ZodType | JsonObject): Schema {
  const input = compileSchema(schema);
  if (input.json.type !== "object") throw new Error("it must describe an object, since arguments are named");
  return input;
}

/** Compiles a schema from the log. It is stored without `$schema`, so draft 7 is tried if draft 2020 fails. */
export const recompile = memoize((json: JsonObject): Schema => {
  try {
    return compileSchema(json);
  } catch {
    return compileSchema({ ...json, $schema: "draft-07" });
  }
});

function fromZod(schema: z.ZodType): Schema {
  return {
    json: toJson(
      z.toJSONSchema(schema, { io: "input", unrepresentable: "any", override: describeDates }),
    ) as JsonObject,
    async validate(args) {
      const parsed = await schema.safeParseAsync(args);
      return parsed.success ? { input: parsed.data } : { problem: summary(describeIssues(parsed.error)) };
    },
  };
}

function describeDates({ zodSchema, jsonSchema }: { zodSchema: z.core.$ZodTypes; jsonSchema: object }): void {
  const { def } = zodSchema._zod;
  if (def.type !== "date") return;
  if (!def.coerce) throw new Error("JSON has no dates, so z.date() can never match. Use z.coerce.date()");
  Object.assign(jsonSchema, { type: "string", format: "date-time" });
}

const AJV_OPTIONS = { allErrors: true, strict: false, useDefaults: true, logger: false } as const;

/** A checker is shared, since compiling a dialect's own schema takes 20 ms. */
const dialect = (Dialect: typeof Ajv | typeof Ajv2020) => ({
  Dialect,
  checker: new Dialect({ ...AJV_OPTIONS, useDefaults: false }),
});
const [DRAFT_7, DRAFT_2020] = [dialect(Ajv), dialect(Ajv2020)];

function fromJsonSchema(schema: JsonObject): Schema {
  if ("safeParse" in schema) throw new Error("it is a zod 3 schema. Use zod 4, which perdure exports as z");
  const parameters = toJson(schema) as JsonObject;
  const { $schema, ...rules } = parameters;
  const { Dialect, checker } = /draft-0[467]/.test(String($schema)) ? DRAFT_7 : DRAFT_2020;
  checker.validateSchema(rules, true);
  // Each schema has an instance of its own, since two may use the same ids.
  const check = addFormats.default(new Dialect({ ...AJV_OPTIONS, validateSchema: false })).compile(rules);
  return {
    json: parameters,
    validate: async (args) =>
      check(args) ? { input: args } : { problem: summary((check.errors ?? []).map(describe)) },
  };
}

function describe({ instancePath, message, params }: ErrorObject): string {
  const detail = params.additionalProperty ?? params.allowedValues;
  const path = instancePath.slice(1).replaceAll("/", ".");
  return `${path ? `${path}: ` : ""}${message}${detail ? ` (${detail})` : ""}`;
}

function summary(problems: string[]): string {
  return problems.slice(0, PROBLEMS_SHOWN).join("; ");
}
