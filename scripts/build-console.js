import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { codegen } from "@graphql-codegen/core";
import * as documents from "@graphql-codegen/typed-document-node";
import * as operations from "@graphql-codegen/typescript-operations";
import { buildSchema, parse } from "graphql";
import { build } from "vite";

/** Checks the console's operations against schema.graphql, writes their types, and bundles it into dist/console. */
export async function buildConsole() {
  const schema = readFileSync("schema.graphql", "utf8");
  const files = readdirSync("console/src", { recursive: true })
    .filter((file) => file.endsWith(".graphql"))
    .sort();
  const filename = "console/src/api/operations.ts";
  const generated = await codegen({
    filename,
    schema: parse(schema),
    schemaAst: buildSchema(schema),
    documents: files.map((location) => ({
      location,
      document: parse(readFileSync(join("console/src", location), "utf8")),
    })),
    plugins: [{ operations: {} }, { documents: {} }],
    pluginMap: { operations, documents },
    config: {
      documentMode: "string",
      useTypeImports: true,
      scalars: { DateTime: "string", JSON: "unknown", ID: "string" },
    },
  });
  writeFileSync(filename, `// @ts-nocheck\n${generated}`);
  await build({
    root: "console",
    logLevel: "error",
    build: {
      outDir: "../dist/console",
      emptyOutDir: true,
      assetsInlineLimit: 0,
      license: { fileName: "THIRD-PARTY-NOTICES.txt" },
    },
  });
}
