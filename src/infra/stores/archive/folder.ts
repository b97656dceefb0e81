import { mkdir, open, rm, stat, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { ObjectStore } from "../../../runtime/archive/ports.ts";
import { errorCode } from "../../core/setup-error.ts";

/** A file that is half written belongs to no logged segment, so nothing reads it. */
export function folderStore(root: string): ObjectStore {
  return {
    label: root,

    async put(name, bytes) {
      const path = join(root, name);
      const made = await mkdir(dirname(path), { recursive: true, mode: 0o700 });
      await writeFile(path, bytes, { flag: "wx", mode: 0o600, flush: true });
      // The hot store's copy is about to go, so the new names must outlast a power cut too.
      for (let folder = dirname(path); ; folder = dirname(folder)) {
        await syncFolder(folder);
        if (!made || folder.length < made.length) break;
      }
    },

    async get(name, range) {
      const file = await open(join(root, name)).catch(async (error) => {
        if (errorCode(error) !== "ENOENT") throw error;
        await stat(root).catch(() => Promise.reject(new Error("the archive's folder is not there")));
      });
      if (!file) return undefined;
      try {
        if (!range) return await file.readFile();
        const { buffer, bytesRead } = await file.read(Buffer.alloc(range.length), 0, range.length, range.offset);
        return buffer.subarray(0, bytesRead);
      } finally {
        await file.close();
      }
    },

    async removeFolder(folder) {
      // A folder that is not mounted must not pass for one that is empty.
      await stat(root);
      await rm(join(root, folder), { recursive: true, force: true });
    },
  };
}

async function syncFolder(path: string): Promise<void> {
  // Windows cannot open a folder, and has no need to.
  if (process.platform === "win32") return;
  const folder = await open(path);
  await folder.sync().finally(() => folder.close());
}
