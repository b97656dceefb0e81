import { readFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { createProgram } from "../../src/cli/program.ts";
import { allEvents } from "../../src/domain/log/catalog.ts";
import { configSchema } from "../../src/infra/config/schema.ts";
import { ROOT } from "./process.ts";

function settingsIn(schema, path) {
  if (typeof schema !== "object" || schema === null) return [];
  const { properties = {}, ...rest } = schema;
  return [
    ...Object.entries(properties).flatMap(([key, inner]) => [path + key, ...settingsIn(inner, `${path}${key}.`)]),
    ...Object.values(rest).flatMap((inner) => settingsIn(inner, path)),
  ];
}

const commandsIn = (command, lead) =>
  command.commands.flatMap((each) => [
    lead + each.name(),
    ...each.options.map(({ long }) => `${lead}${each.name()} ${long}`),
    ...commandsIn(each, `${each.name()} `),
  ]);

/** Values and types alike, from the built declarations. */
function exportsOf(entry) {
  const declared = readFileSync(join(ROOT, "dist", `${entry}.d.ts`), "utf8");
  const listed = [...declared.matchAll(/^export (?:type )?\{(.*?)\}/gms)].flatMap(([, names]) =>
    names.match(/\w+(?=\s*(,|$))/g),
  );
  return [
    ...listed,
    ...(declared.match(/(?<=^export (declare )?(function|interface|const|class|type) )\w+/gm) ?? []),
  ].map((name) => `${entry} ${name}`);
}

/** The names that users' programs depend on, beside the schema. */
export const surface = () => ({
  exports: ["index", "testing"].flatMap(exportsOf),
  commands: commandsIn(createProgram(), ""),
  settings: [...new Set(settingsIn(z.toJSONSchema(configSchema, { io: "input", unrepresentable: "any" }), ""))],
  events: Object.keys(allEvents),
});
