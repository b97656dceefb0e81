import { constants } from "node:fs";
import { type FileHandle, lstat, mkdir, open, realpath } from "node:fs/promises";
import { isAbsolute, join, relative, resolve, sep } from "node:path";
import { ToolError } from "../../runtime/tools/contract.ts";
import { errorCode } from "../core/setup-error.ts";

const { O_RDONLY, O_DIRECTORY = 0, O_NOFOLLOW = 0, O_NONBLOCK = 0 } = constants;

/** Where the sandbox shows the workspace. */
export const SANDBOX_ROOT = "/workspace";

/**
 * Confines file access to one folder. A background command can swap a folder for a symlink at any moment, so a path is
 * never checked and then used: it is walked one open folder at a time, and no step follows a link.
 */
export class Jail {
  constructor(readonly root: string) {}

  /** Splits a path from a model into segments, and resolves the links that stay inside the folder. */
  async segmentsOf(path: string, followLast = true): Promise<string[]> {
    const root = await realpath(this.root);
    const base = [SANDBOX_ROOT, this.root].find((prefix) => `${path}/`.startsWith(`${prefix}/`));
    const inside = (full: string) => {
      const rest = relative(root, full);
      if (path.includes("\0") || isAbsolute(rest) || rest.split(sep)[0] === "..") throw leadsOut();
      return rest === "" ? [] : rest.split(sep);
    };
    const segments = inside(resolve(root, base ? `.${path.slice(base.length)}` : path));
    for (let known = followLast ? segments.length : segments.length - 1; known > 0; known--) {
      const real = await realpath(join(root, ...segments.slice(0, known))).catch(() => undefined);
      if (real !== undefined) return [...inside(real), ...segments.slice(known)];
    }
    return segments;
  }

  /** `work` gets a path that keeps pointing at that folder for as long as it runs, even if the folder is swapped. */
  inFolder<T>(segments: readonly string[], create: boolean, work: (folder: string) => Promise<T>): Promise<T> {
    const descend = async (folder: string, [name, ...rest]: readonly string[]): Promise<T> => {
      if (name === undefined) return work(folder);
      if (create)
        await mkdir(join(folder, name)).catch((error) => errorCode(error) === "EEXIST" || Promise.reject(error));
      return withOpenFolder(join(folder, name), (inner) => descend(inner, rest));
    };
    return withOpenFolder(this.root, (root) => descend(root, segments));
  }

  /** `work` gets a path in which only the last segment can still be a link. */
  at<T>(segments: readonly string[], create: boolean, work: (path: string) => Promise<T>): Promise<T> {
    return this.inFolder(segments.slice(0, -1), create, (folder) => work(`${folder}${sep}${segments.at(-1) ?? "."}`));
  }
}

function leadsOut(): ToolError {
  return new ToolError("That path leads out of the workspace.");
}

/** Only Linux has paths for open folders, and only Linux has the sandbox that makes them matter. */
export async function withOpenFolder<T>(path: string, work: (folder: string) => Promise<T>): Promise<T> {
  if (process.platform !== "linux") {
    if ((await lstat(path)).isSymbolicLink()) throw leadsOut();
    return work(path);
  }
  const handle = await open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  try {
    return await work(`/proc/self/fd/${handle.fd}`);
  } finally {
    await handle.close();
  }
}

/** Opens a plain file: no link, and no pipe or device that could block. */
export async function withFile<T>(
  path: string,
  flags: number,
  work: (file: FileHandle, bytes: number) => Promise<T>,
): Promise<T> {
  const file = await open(path, flags | O_NOFOLLOW | O_NONBLOCK);
  try {
    const stats = await file.stat();
    if (!stats.isFile()) throw new ToolError("That is not a plain file.");
    return await work(file, stats.size);
  } finally {
    await file.close();
  }
}
