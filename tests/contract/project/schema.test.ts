import { readFileSync } from "node:fs";
import { join } from "node:path";
import { buildSchema, findBreakingChanges, isEnumType } from "graphql";
import { expect, test } from "vitest";
import { apiSchema, schemaText } from "../../../src/app/features.ts";
import { ROOT } from "../../support/process.ts";
import { sharedPath } from "../../support/shared-data.ts";

test("schema.graphql is what the code generates; `npm run schema` writes it", () => {
  expect(readFileSync(join(ROOT, "schema.graphql"), "utf8")).toBe(schemaText());
});

test("every type, field and enum value is described", () => {
  const ours = Object.values(apiSchema().getTypeMap()).filter(({ name }) => !name.startsWith("__"));
  const bare = ours.flatMap((type) => {
    const members = isEnumType(type) ? type.getValues() : Object.values(type.getFields?.() ?? {});
    const itself = ["Query", "Mutation", "Subscription"].includes(type.name) ? [] : [type];
    return [...itself, ...members].filter(({ description }) => !description).map(({ name }) => `${type.name}.${name}`);
  });
  expect(bare).toEqual([]);
});

const core = sharedPath("design/core.graphql");

test.runIf(core)("the schema has all of the core schema", () => {
  expect(findBreakingChanges(buildSchema(readFileSync(core, "utf8")), apiSchema())).toEqual([]);
});
