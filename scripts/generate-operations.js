// Checks the clients' GraphQL operations against schema.graphql, and writes them out with their types.
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { codegen } from "@graphql-codegen/core";
import * as documents from "@graphql-codegen/typed-document-node";
import * as operations from "@graphql-codegen/typescript-operations";
import { buildSchema, parse } from "graphql";

const CLIENTS = [
  { folder: "console/src", filename: "console/src/api/operations.ts", json: "unknown" },
  {
    folder: "src/cli",
    filename: "src/cli/core/operations.ts",
    json: { input: "unknown", output: "./client.ts#Json" },
  },
];

process.chdir(join(import.meta.dirname, ".."));
const schema = readFileSync("schema.graphql", "utf8");

for (const { folder, filename, json } of CLIENTS) {
  const files = readdirSync(folder, { recursive: true })
    .filter((file) => file.endsWith(".graphql"))
    .sort();
  const generated = await codegen({
    filename,
    schema: parse(schema),
    schemaAst: buildSchema(schema),
    documents: files.map((location) => ({ location, document: parse(readFileSync(join(folder, location), "utf8")) })),
    plugins: [{ operations: {} }, { documents: {} }],
    pluginMap: { operations, documents },
    config: { documentMode: "string", useTypeImports: true, scalars: { DateTime: "string", JSON: json, ID: "string" } },
  });
  const heading = `// Generated from ${folder}/**/*.graphql by "npm run generate". Do not edit.`;
  const text = `// @ts-nocheck\n${heading}\n${generated}`;
  // A newer file would make ready.js build everything again.
  if (!existsSync(filename) || readFileSync(filename, "utf8") !== text) writeFileSync(filename, text);
}
