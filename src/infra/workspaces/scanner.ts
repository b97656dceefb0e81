import { constants } from "node:fs";
import { readlink } from "node:fs/promises";
import ignore, { type Ignore } from "ignore";
import { INLINE_MAX_BYTES } from "../../domain/log/content.ts";
import type { FileEntry, LeftOutFile } from "../../domain/workspaces/events.ts";
import { LEFT_OUT_NAMED_MAX } from "../../domain/workspaces/left-out.ts";
import type { Files } from "../../domain/workspaces/snapshot.ts";
import type { Limits } from "../../runtime/core/limits.ts";
import type { Blobs } from "../../runtime/workspaces/ports.ts";
import { type Jail, withFile } from "./jail.ts";
import { type Found, walk } from "./walk.ts";

export type WorkspaceLimits = Pick<Limits, "workspaceFiles" | "workspaceFileBytes" | "workspaceBytes">;

interface Scan {
  files: Files;
  /** How many entries are left out, and the first of them. */
  skipped: number;
  leftOut: Pick<LeftOutFile, "path" | "bytes" | "limit">[];
}

/** File times are coarse, so a file that changed this lately could change again unseen. */
const SETTLED_MS = 100;
const UPLOADS_AT_ONCE = 16;
const FOLDER: FileEntry = { kind: "folder" };

/** Turns a folder into entries that name their content. It reads again only the files whose times have changed. */
export class Scanner {
  private readonly ignored: Ignore;
  private seen = new Map<string, { stamp: string; entry: FileEntry }>();

  constructor(
    private readonly jail: Jail,
    private readonly blobs: Blobs,
    patterns: string[],
    private readonly limits: WorkspaceLimits,
  ) {
    this.ignored = ignore({ ignorecase: false, allowRelativePaths: true }).add(patterns);
  }

  isIgnored({ path, stats }: Found): boolean {
    return this.ignored.ignores(stats.isDirectory() ? `${path}/` : path);
  }

  /** If `known` is given, content that it does not refer to yet is stored. */
  async scan(known: Files | undefined): Promise<Scan> {
    const { limits, blobs } = this;
    const stored = new Set(
      [...(known?.values() ?? [])].flatMap((entry) => (entry.kind === "file" ? [entry.blob.name] : [])),
    );
    const isStored = (entry: FileEntry) => !known || entry.kind !== "file" || stored.has(entry.blob.name);
    const [files, seen] = [new Map<string, FileEntry>(), new Map<string, { stamp: string; entry: FileEntry }>()];
    let uploads: Buffer[] = [];
    const upload = async () => {
      await Promise.all(uploads.map(blobs.put));
      uploads = [];
    };
    let [room, skipped] = [limits.workspaceBytes, 0];
    const leftOut: Scan["leftOut"] = [];
    const leaveOut = (file: Scan["leftOut"][number]) => ++skipped <= LEFT_OUT_NAMED_MAX && leftOut.push(file);
    const limitOn = (bytes: number): LeftOutFile["limit"] => {
      if (bytes > limits.workspaceFileBytes) return "workspaceFileBytes";
      if (files.size >= limits.workspaceFiles) return "workspaceFiles";
      return bytes > room ? "workspaceBytes" : null;
    };

    const entryOf = async ({ path, here, stats }: Found): Promise<FileEntry> => {
      if (stats.isDirectory()) return FOLDER;
      if (stats.isSymbolicLink()) return { kind: "link", target: await readlink(here) };
      const stamp = [stats.ino, stats.size, stats.mtimeMs, stats.ctimeMs].join();
      const earlier = this.seen.get(path);
      let entry = earlier?.stamp === stamp && isStored(earlier.entry) ? earlier.entry : undefined;
      const isSettled = Date.now() - stats.ctimeMs > SETTLED_MS;
      if (!entry) {
        const bytes = await withFile(here, constants.O_RDONLY, (file) => file.readFile());
        const blob = { name: blobs.nameOf(bytes), chunks: Math.ceil(bytes.length / INLINE_MAX_BYTES) };
        entry = { kind: "file", blob, bytes: bytes.length, executable: (stats.mode & 0o100) !== 0 };
        if (!isStored(entry)) uploads.push(bytes);
        stored.add(blob.name);
        if (uploads.length >= UPLOADS_AT_ONCE) await upload();
      }
      if (isSettled) seen.set(path, { stamp, entry });
      return entry;
    };
    const visit = async (found: Found) => {
      const { stats } = found;
      if (this.isIgnored(found) || !(stats.isFile() || stats.isDirectory() || stats.isSymbolicLink())) return false;
      const bytes = stats.isFile() ? stats.size : 0;
      const limit = limitOn(bytes);
      if (limit) leaveOut({ path: found.path, bytes, limit });
      else {
        room -= bytes;
        files.set(found.path, await entryOf(found));
      }
      return true;
    };
    const unreadable = await this.jail.inFolder([], false, (root) => walk(root, visit));
    for (const path of unreadable) leaveOut({ path, bytes: 0, limit: null });
    await upload();
    this.seen = seen;
    return { files, skipped, leftOut };
  }
}
