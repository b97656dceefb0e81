import { isJsonObject, parseJson } from "../../domain/core/json.ts";
import type { Environment } from "../core/environment.ts";
import { valueAt } from "../core/value-at.ts";
import { configSchema } from "../features.ts";

const REFERENCE = /(\$?)\$\{(\w+)(?::-([^}]*))?\}/g;

/**
 * Fills in variables, with or without a fallback. A doubled dollar sign keeps a reference as it is written.
 * It works on parsed strings, so a variable's value can never change the shape of the config.
 */
export function expandVariables(config: unknown, environment: Environment): { config: unknown; problems: string[] } {
  const problems: string[] = [];
  const expand = (value: unknown, path: string): unknown => {
    if (Array.isArray(value)) return value.map((item, index) => expand(item, `${path}[${index}]`));
    if (isJsonObject(value)) {
      const entries = Object.entries(value).map(([key, item]) => [key, expand(item, path ? `${path}.${key}` : key)]);
      return Object.fromEntries(entries);
    }
    if (typeof value !== "string") return value;
    return value.replace(REFERENCE, (whole, escaped: string, name: string, fallback: string | undefined) => {
      if (escaped) return whole.slice(1);
      const found = fallback === undefined ? environment[name] : environment[name] || fallback;
      if (found === undefined) problems.push(`${path}: the environment variable ${name} is not set`);
      return found ?? "";
    });
  };
  return { config: expand(config, ""), problems };
}

/** Variables expand to text, so this converts text where the schema expects a number or a boolean. */
export function readScalars(config: unknown): unknown {
  const copy = structuredClone(config);
  for (const issue of configSchema.safeParse(config).error?.issues ?? []) {
    const key = issue.path.at(-1);
    if (issue.code !== "invalid_type" || key === undefined || !["number", "boolean"].includes(issue.expected)) continue;
    const text = valueAt(copy, issue.path);
    const spelled = typeof text === "string" ? parseJson(text) : undefined;
    if (typeof spelled === issue.expected) Reflect.set(valueAt(copy, issue.path.slice(0, -1)) as object, key, spelled);
  }
  return copy;
}
