import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { createProgram } from "../../src/cli/program.ts";
import { sha256 } from "../../src/domain/core/digest.ts";
import { DOMAIN } from "../../src/domain/features.ts";
import { configSchema } from "../../src/infra/features.ts";
import { MIGRATIONS } from "../../src/infra/stores/postgres/migrations.ts";
import { ROOT } from "./process.ts";

function settingsIn(schema, path) {
  if (typeof schema !== "object" || schema === null) return [];
  const { properties = {}, ...rest } = schema;
  return [
    ...(schema.enum ?? []).map((choice) => `${path.slice(0, -1)}=${choice}`),
    ...Object.entries(properties).flatMap(([key, inner]) => [path + key, ...settingsIn(inner, `${path}${key}.`)]),
    ...Object.values(rest).flatMap((inner) => settingsIn(inner, path)),
  ];
}

const commandsIn = (command, lead) =>
  command.commands.flatMap((each) => [
    lead + each.name(),
    ...each.options
      .flatMap(({ long, short }) => (short ? [long, short] : [long]))
      .map((flag) => `${lead}${each.name()} ${flag}`),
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

/** Those that the manual names and the code reads. */
function variables() {
  const files = readdirSync(join(ROOT, "src"), { recursive: true }).filter((file) => file.endsWith(".ts"));
  const source = files.map((file) => readFileSync(join(ROOT, "src", file), "utf8")).join();
  const named = readFileSync(join(ROOT, "docs/reference/config.md"), "utf8").match(/\b[A-Z]+_[A-Z_]+/g);
  return [...new Set(named)].filter((name) => source.includes(name)).sort();
}

/** What users' programs and databases depend on, beside the schema. */
export const surface = () => ({
  exports: ["index", "testing", "client", "react"].flatMap(exportsOf),
  commands: commandsIn(createProgram(), ""),
  settings: [...new Set(settingsIn(z.toJSONSchema(configSchema, { io: "input", unrepresentable: "any" }), ""))],
  events: Object.keys(DOMAIN.events),
  variables: variables(),
  migrations: MIGRATIONS.map((text, index) => `${index + 1} ${sha256(text)}`),
});
