// Compiles src to dist, bundles the command, and puts the console and GraphiQL beside them.
import { spawnSync } from "node:child_process";
import { hash } from "node:crypto";
import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";

import { buildConsole } from "./build-console.js";
import { bundleCommand } from "./bundle.js";

process.chdir(join(import.meta.dirname, ".."));
rmSync("dist", { recursive: true, force: true });

await import("./generate-operations.js");

const compiler = spawnSync(process.execPath, ["node_modules/typescript/bin/tsc", "-p", "tsconfig.build.json"], {
  stdio: "inherit",
});
if (compiler.status !== 0) process.exit(1);

await bundleCommand();

const BUNDLES = {
  graphiql: ["graphiql.min.js", "graphiql.min.css", "LICENSE"],
  react: ["umd/react.production.min.js", "LICENSE"],
  "react-dom": ["umd/react-dom.production.min.js"],
  "graphql-ws": ["umd/graphql-ws.min.js", "LICENSE.md"],
};
cpSync("src/api/transport/graphiql", "dist/graphiql", { recursive: true });
for (const [name, files] of Object.entries(BUNDLES)) {
  for (const file of files) {
    cpSync(
      join("node_modules", name, file),
      join("dist/graphiql", file.startsWith("LICENSE") ? `${name}.LICENSE.txt` : basename(file)),
    );
  }
}
await buildConsole();
// Snapshots are used only by the code that made them.
const folding = ["dist/domain", "dist/runtime/task", "dist/runtime/agent"].flatMap((folder) =>
  readdirSync(folder, { recursive: true })
    .filter((file) => file.endsWith(".js"))
    .sort()
    .map((file) => readFileSync(join(folder, file), "utf8")),
);
writeFileSync("dist/.built", hash("sha256", folding.join("")));
