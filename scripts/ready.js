// Installs and builds whatever is missing or out of date, so that `npm start` and `npm test` work in a fresh clone.
import { spawnSync } from "node:child_process";
import { existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";

process.chdir(join(import.meta.dirname, ".."));

const changedAt = (path) => (existsSync(path) ? statSync(path).mtimeMs : 0);

function run(command) {
  if (spawnSync(command, { stdio: "inherit", shell: true }).status !== 0) process.exit(1);
}

if (
  !existsSync("node_modules/typescript") ||
  changedAt("node_modules/.package-lock.json") + 2000 < changedAt("package-lock.json")
) {
  console.log("Installing dependencies.");
  run("npm ci --include=dev --ignore-scripts --no-audit --no-fund");
}

const sources = ["src", "console"].flatMap((folder) =>
  readdirSync(folder, { recursive: true }).map((file) => join(folder, file)),
);
if (sources.some((file) => changedAt(file) > changedAt("dist/.built"))) run("node scripts/build.js");
