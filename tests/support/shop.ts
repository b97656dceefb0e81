import { copyFileSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { withCompileCache } from "./data-folders.ts";
import { serve } from "./process.ts";
import { scratchFolder } from "./scratch.ts";

const CONFIG = join(import.meta.dirname, "shop.config.mjs");

/** A folder with the shop's config in it. */
export function shopFolder() {
  const folder = scratchFolder();
  copyFileSync(CONFIG, join(folder, "perdure.config.mjs"));
  return folder;
}

/** The shop as a real process in that folder. Its config comes from one path, so that a run compiles it once. */
export const serveShop = (folder, env = {}, args = []) =>
  serve(withCompileCache(folder), env, ["--config", CONFIG, ...args]);

/** Lets the calls that are held in their tool go on. */
export function releaseCalls(folder) {
  writeFileSync(join(folder, "released"), "");
}

/** The tools that had their effect for this task, in order. */
export function effectsOf(folder, taskId) {
  const file = join(folder, "effects.log");
  const lines = existsSync(file) ? readFileSync(file, "utf8").split("\n") : [];
  return lines.filter((line) => line.startsWith(taskId)).map((line) => line.split(" ")[1]);
}
