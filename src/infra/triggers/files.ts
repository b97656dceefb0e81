import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { readdir, stat } from "node:fs/promises";
import { basename, join } from "node:path";
import { pipeline } from "node:stream/promises";
import ignore from "ignore";
import { SYSTEM_CLOCK } from "../../runtime/core/clock.ts";
import { pause } from "../../runtime/core/notifier.ts";
import type { SourceContents } from "../../runtime/triggers/contract.ts";
import { errorCode } from "../core/setup-error.ts";

const FILES_MAX = 20_000;
/** A file that was written this lately may be half written. */
const SETTLE_MS = 500;

/** Polls a file, or the files under a folder, by their content. Links inside the folder are not followed. */
export function pollFiles(root: string, ignored: string[]): (signal: AbortSignal) => Promise<SourceContents> {
  const rules = ignore().add(ignored);
  let known = new Map<string, { stamp: string; digest: string }>();

  async function* filesUnder(folder: string): AsyncGenerator<[path: string, full: string]> {
    for (const entry of await readdir(join(root, folder), { withFileTypes: true }).catch(unlessGone([]))) {
      const path = folder + entry.name;
      if (entry.isDirectory() && !rules.ignores(`${path}/`)) yield* filesUnder(`${path}/`);
      else if (entry.isFile() && !rules.ignores(path)) yield [path, join(root, path)];
    }
  }

  async function fingerprint(path: string, full: string, signal: AbortSignal) {
    let stats = await stat(full);
    const isUnsettled = () => Math.abs(Date.now() - stats.ctimeMs) < SETTLE_MS;
    for (let waits = 0; waits < 10 && isUnsettled(); waits++)
      stats = await pause(SYSTEM_CLOCK, SETTLE_MS, signal).then(() => stat(full));
    const stamp = `${stats.size} ${stats.mtimeMs} ${stats.ctimeMs}`;
    const before = known.get(path);
    if (before?.stamp === stamp) return { ...before, bytes: stats.size };
    const hasher = createHash("sha256");
    await pipeline(createReadStream(full), hasher, { signal });
    return { stamp, digest: hasher.digest("base64url").slice(0, 16), bytes: stats.size };
  }

  return async (signal) => {
    const contents: SourceContents = new Map();
    const stamps: typeof known = new Map();
    for await (const [path, full] of (await stat(root)).isDirectory()
      ? filesUnder("")
      : [[basename(root), root] as const]) {
      if (contents.size === FILES_MAX)
        throw new Error(`There are more than ${FILES_MAX} files to watch. Narrow it with "ignore".`);
      const found = await fingerprint(path, full, signal).catch(unlessGone(undefined));
      if (!found) continue;
      stamps.set(path, found);
      contents.set(path, { digest: found.digest, item: { path, bytes: found.bytes } });
    }
    known = stamps;
    return contents;
  };
}

const unlessGone =
  <T>(otherwise: T) =>
  (error: unknown) =>
    errorCode(error) === "ENOENT" ? otherwise : Promise.reject(error);
