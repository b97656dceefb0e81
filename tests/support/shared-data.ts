import { existsSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "./process.ts";

/** A path in the folder of third-party material beside the project. Undefined, with a notice, where that is absent. */
export function sharedPath(path) {
  const full = join(ROOT, "..", "shared", path);
  if (existsSync(full)) return full;
  process.stderr.write(`Skipping the tests that need ../shared/${path}, which is absent.\n`);
  return undefined;
}
