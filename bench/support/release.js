import { execSync } from "node:child_process";
import { existsSync, mkdirSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ROOT } from "./server.js";

/** The commit of release 0.1.0. */
const COMMIT = "261736e";

/** Builds the first release from the repository's history, once, and gives its folder. */
export function firstRelease() {
  const folder = join(tmpdir(), `perdure-${COMMIT}`);
  if (!existsSync(join(folder, "dist/.built"))) {
    mkdirSync(folder, { recursive: true });
    execSync("tar x", { cwd: folder, input: execSync(`git archive ${COMMIT}`, { cwd: ROOT, maxBuffer: 2 ** 30 }) });
    execSync("npm ci --no-audit --no-fund", { cwd: folder, stdio: ["ignore", "ignore", "inherit"] });
  }
  return folder;
}
