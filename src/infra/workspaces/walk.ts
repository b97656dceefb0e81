import type { Stats } from "node:fs";
import { lstat, readdir } from "node:fs/promises";
import { join } from "node:path";
import { isToolError } from "../../runtime/tools/contract.ts";
import { errorCode, hasErrorCode } from "../core/setup-error.ts";
import { withOpenFolder } from "./jail.ts";

export interface Found {
  /** Relative to where the walk began, with forward slashes. */
  path: string;
  /** A path that is valid only during the visit. */
  here: string;
  stats: Stats;
}

/**
 * Visits what is under a folder in the order of the names, and enters each folder for which the visit says so.
 * Gives the paths that could not be read.
 */
export async function walk(
  folder: string,
  visit: (found: Found) => Promise<boolean> | boolean,
  prefix = "",
): Promise<string[]> {
  const unreadable: string[] = [];
  for (const name of (await readdir(folder)).sort()) {
    const [here, path] = [join(folder, name), prefix + name];
    try {
      const stats = await lstat(here);
      if ((await visit({ path, here, stats })) && stats.isDirectory()) {
        for (const each of await withOpenFolder(here, (inner) => walk(inner, visit, `${path}/`))) unreadable.push(each);
      }
    } catch (error) {
      if (!hasErrorCode(error, ["ENOENT", "EACCES", "ELOOP", "ENOTDIR"]) && !isToolError(error)) throw error;
      // What has just gone is no loss, but a name that is not UTF-8 is not found either.
      if (errorCode(error) !== "ENOENT" || name.includes("\uFFFD")) unreadable.push(path);
    }
  }
  return unreadable;
}
