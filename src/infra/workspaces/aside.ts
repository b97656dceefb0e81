import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { link, mkdir, readdir, readlink, rename, rm, symlink } from "node:fs/promises";
import { join } from "node:path";
import type { Jail } from "./jail.ts";
import { type Found, walk } from "./walk.ts";

/**
 * While a folder is made anew, its old files wait beside it, since some of them are in no snapshot. Each step can be
 * repeated after a crash.
 */

const ASIDE = "aside";

/** This also matches old files that could not all be taken back, which stay under a name of their own. */
export const isAside = (name: string): boolean => name.startsWith(ASIDE);

export async function hasAside(home: string): Promise<boolean> {
  return (await readdir(home).catch(() => [])).some(isAside);
}

/** After a crash, the files that are aside already are the ones that count. */
export async function setAside(home: string, files: string): Promise<void> {
  if (existsSync(files) && !existsSync(join(home, ASIDE))) await rename(files, join(home, ASIDE));
}

/** Links what is `wanted` into the new folder, and does not enter what is `ignored`. Gives a folder to remove, if any. */
export async function takeBack(
  home: string,
  jail: Jail,
  wanted: (path: string) => boolean,
  ignored: (found: Found) => boolean,
): Promise<string | undefined> {
  const aside = join(home, ASIDE);
  if (!existsSync(aside)) return undefined;
  const failed = await walk(aside, async (found) => {
    const { path, here, stats } = found;
    if (ignored(found)) return false;
    if (!wanted(path)) return true;
    await jail.at(path.split("/"), true, async (there) => {
      if (stats.isDirectory()) return void (await mkdir(there, { recursive: true }));
      await rm(there, { recursive: true, force: true });
      await (stats.isSymbolicLink() ? symlink(await readlink(here), there) : link(here, there));
    });
    return true;
  });
  const next = join(home, `${failed.length > 0 ? ASIDE : "old"}-${randomUUID()}`);
  await rename(aside, next);
  return failed.length > 0 ? undefined : next;
}
