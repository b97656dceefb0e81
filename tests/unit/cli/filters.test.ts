import { getNamedType, isEnumType } from "graphql";
import { expect, test } from "vitest";
import { apiSchema } from "../../../src/app/features.ts";
import { filterFrom } from "../../../src/cli/core/filters.ts";
import { taskFilterFrom } from "../../../src/cli/core/task-filter.ts";
import { createProgram } from "../../../src/cli/program.ts";

const commandAt = (path) =>
  path.split(" ").reduce((parent, name) => parent.commands.find((each) => each.name() === name), createProgram());

test.each([
  ...["tasks", "resume", "pause", "cancel", "budget", "upgrade", "retry"].map((name) => [
    name,
    "TaskFilter",
    taskFilterFrom,
  ]),
  ["events", "EventFilter", filterFrom],
  ["export events", "EventFilter", filterFrom],
  ["calls", "ToolCallFilter", filterFrom],
  ["export calls", "ToolCallFilter", filterFrom],
])("perdure %s has a flag for each field of %s, which takes each of its values", (path, type, from) => {
  const { options } = commandAt(path);
  const { tenant, ...fields } = apiSchema().getType(type).getFields();
  // Given each flag as its own value, the filter says which flag fills each field.
  const flags = from(Object.fromEntries(options.map((option) => [option.attributeName(), option])));
  expect(Object.keys(flags).sort()).toEqual(Object.keys(fields).sort());
  expect(options.map((option) => option.attributeName())).toContain(tenant.name);
  for (const field of Object.values(fields)) {
    const named = getNamedType(field.type);
    for (const { name } of isEnumType(named) ? named.getValues() : [])
      expect([flags[field.name].parseArg(name.toLowerCase())].flat(), field.name).toEqual([name]);
  }
});
