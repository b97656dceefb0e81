import { z } from "zod";
import { badInput } from "../core/errors.ts";
import { isJsonObject, type Json, type JsonObject } from "../core/json.ts";
import { fairShare } from "../core/lists.ts";
import { indentedList, singleLine, truncate } from "../core/text.ts";
import { taskTool } from "../task/builtin.ts";
import type { TaskEvent } from "../task/events.ts";
import type { InlineCall } from "../task/inline-calls.ts";
import type { Task } from "../task/task.ts";
import type { AgentDefinition, UpdateRule } from "./definition.ts";

const FIELDS_MAX_BYTES = 64 * 1024;

/** The model is shown its agent's own state fields instead of this input schema. */
export const UPDATE_STATE = {
  ...taskTool(
    "Update the task's state fields. Name only those that change. With no arguments, it gives them all.",
    z.looseObject({}),
  ),
  tailored: true as const,
};

export function evolveFields(fields: JsonObject, event: TaskEvent): JsonObject {
  return event.type === "StateUpdated" && event.content
    ? withUpdates(fields, event.data.fields, event.content.values)
    : fields;
}

function withUpdates(
  fields: JsonObject,
  rules: { name: string; update: UpdateRule }[],
  values: JsonObject,
): JsonObject {
  const updated = rules.map(({ name, update }) => [name, combine(update, fields[name], values[name] ?? null)]);
  return { ...fields, ...Object.fromEntries(updated) };
}

function combine(rule: UpdateRule, before: Json | undefined, given: Json): Json {
  if (rule === "append" && Array.isArray(before) && Array.isArray(given)) return [...before, ...given];
  return rule === "merge" && isJsonObject(before) && isJsonObject(given) ? { ...before, ...given } : given;
}

/** The fields as they would be after the update, so that they can be validated first. */
export function fieldsAfter(agent: AgentDefinition, task: Task, values: JsonObject): JsonObject {
  return withUpdates(task.fields, rulesFor(agent, values), values);
}

function rulesFor({ state }: AgentDefinition, values: JsonObject) {
  return (state?.fields ?? [])
    .filter(({ name }) => Object.hasOwn(values, name))
    .map(({ name, update }) => ({ name, update }));
}

/** `problems` are the validation errors that the fields' schemas found in `fieldsAfter`. */
export const updateState =
  (agent: AgentDefinition, values: JsonObject, problems: string[]): InlineCall =>
  (task) => {
    const fields = rulesFor(agent, values);
    const unknown = Object.keys(values).find((key) => !fields.some(({ name }) => name === key));
    if (unknown !== undefined) throw badInput(`There is no field "${singleLine(unknown, 80)}".`);
    if (problems.length > 0) throw badInput(`Nothing was changed. ${problems.join("; ")}`);
    if (fields.length === 0) return { events: [], result: task.fields };
    if (Buffer.byteLength(JSON.stringify(fieldsAfter(agent, task, values))) > FIELDS_MAX_BYTES) {
      throw badInput(`The fields would hold more than ${FIELDS_MAX_BYTES} bytes.`);
    }
    return { events: [{ type: "StateUpdated", data: { fields }, content: { values } }], result: "Updated." };
  };

export function fieldsText(fields: JsonObject, maxBytes: number): string {
  const texts = Object.entries(fields).map(([name, value]) => ({ name, text: JSON.stringify(value) }));
  const sizes = texts.map(({ text }) => Buffer.byteLength(text));
  const cap = fairShare(sizes, maxBytes);
  const lines = texts.map(({ name, text }) => `${name} = ${truncate(text, cap)}`);
  return indentedList(lines, Infinity);
}
