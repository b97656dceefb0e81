import { isJsonObject, type Json, type JsonObject } from "../core/json.ts";
import { callsLeft } from "../task/budget.ts";
import type { Task } from "../task/task.ts";
import type { AgentDefinition, ModelSettings } from "./definition.ts";
import type { ModelFailure } from "./model-requests.ts";
import { toolsOf } from "./stages.ts";
import { verificationRulesOf } from "./verification.ts";

/**
 * The `response_format` that holds a model to the shape of its result. A request with tools has none, since many servers
 * would then let the model call no tool.
 */
export function responseFormatOf(agent: AgentDefinition, task: Task, model: ModelSettings): JsonObject | undefined {
  const result = verificationRulesOf(agent, task)?.result;
  if (!result || "response_format" in model.params || task.context.refusedFormat.includes(model.name)) return undefined;
  if (toolsOf(agent, task).some(({ name }) => callsLeft(task.budget, name) > 0)) return undefined;
  if (NOT_PORTABLE.test(JSON.stringify(result))) return undefined;
  return { type: "json_schema", json_schema: { name: "result", schema: shapeOf(result) } };
}

/**
 * Without these keywords, a shape would forbid valid answers. The same goes for a reference to anything but a definition.
 * A logged request gives the last three a meaning of its own.
 */
const NOT_PORTABLE =
  /"(allOf|patternProperties|then|else|dependentSchemas|dependencies|\$dynamicRef|\$text|\$join|\$merge)":|"\$ref":(?!"#\/(\$defs|definitions)\/[^/"]+")/;

const KEPT = ["type", "required", "enum", "const", "$ref"];
const NAMED_SCHEMAS = ["properties", "$defs", "definitions"];
const SCHEMAS = ["items", "prefixItems", "additionalProperties", "anyOf", "oneOf"];

/**
 * Only the structure. Servers compile a schema to a grammar, and the finer rules can be refused or crash them.
 * The system message has the whole schema, and the answer is checked against that.
 */
function shapeOf(schema: Json): Json {
  if (Array.isArray(schema)) return schema.map(shapeOf);
  if (!isJsonObject(schema)) return schema;
  const entries = Object.entries(schema).flatMap(([key, value]): [string, Json][] => {
    if (KEPT.includes(key)) return [[key, value]];
    if (SCHEMAS.includes(key)) return [[key === "oneOf" ? "anyOf" : key, shapeOf(value)]];
    if (!NAMED_SCHEMAS.includes(key) || !isJsonObject(value)) return [];
    return [[key, Object.fromEntries(Object.entries(value).map(([name, each]) => [name, shapeOf(each)]))]];
  });
  return Object.fromEntries(entries);
}

/** Whether a request that had the format is worth a try without it. Servers share no wording for that refusal. */
export function mayRefuseFormat({ kind, status, message }: ModelFailure, isLastRetry: boolean): boolean {
  if (kind === "refused") return ![401, 402, 403, 429].includes(status ?? 0);
  return kind === "transient" && (/format|schema|grammar/i.test(message) || (status !== null && isLastRetry));
}
