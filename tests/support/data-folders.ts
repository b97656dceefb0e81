import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { inject } from "vitest";

/** The compiled configs of the whole run. Each is found by its file's path, and opens only with that file's text. */
export const compileCache = () => join(inject("runFolder"), "cache");

function dataFolderIn(cwd) {
  const folder = join(cwd, ".perdure");
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  return folder;
}

/** Spares a command in that folder the compiler, a quarter of a start, for each file that the run has compiled before. */
export function withCompileCache(cwd) {
  const link = join(dataFolderIn(cwd), "cache");
  if (!existsSync(link)) symlinkSync(compileCache(), link);
  return cwd;
}

/** Gives that folder an embedded database with no tables, copied from the run's one `initdb`. */
export function withEmptyDatabase(cwd) {
  const files = ["postgres", "postgres-password"].map((name) => join(inject("runFolder"), "template", name));
  // Node's own copy does not keep the owner, which Postgres checks.
  execFileSync("cp", ["-a", ...files, dataFolderIn(cwd)]);
  return cwd;
}
