import { constants, existsSync } from "node:fs";
import { chmod, cp, mkdir, readdir, readFile, realpath, rm, symlink, unlink, writeFile } from "node:fs/promises";
import { hostname } from "node:os";
import { basename, join } from "node:path";
import pLimit from "p-limit";
import { isJsonObject, parseJson } from "../../domain/core/json.ts";
import { type Files, filesChanged } from "../../domain/workspaces/snapshot.ts";
import { ToolError } from "../../runtime/tools/contract.ts";
import type { Blobs, Folder, FolderMarker, Folders, Shell, WorkspaceSettings } from "../../runtime/workspaces/ports.ts";
import { errorCode } from "../core/setup-error.ts";
import { hasAside, isAside, setAside, takeBack } from "./aside.ts";
import { Jail, withFile } from "./jail.ts";
import { isWithin, launchPlan } from "./sandbox.ts";
import { Scanner, type WorkspaceLimits } from "./scanner.ts";
import { LocalShell } from "./shell.ts";
import { type Found, walk } from "./walk.ts";

const { O_RDONLY, O_WRONLY, O_CREAT, O_TRUNC } = constants;
const LISTED_MAX = 5000;
const DOWNLOADS_AT_ONCE = 16;

const PROBLEMS: Record<string, string> = {
  ENOENT: "There is no such file or folder.",
  ENOTDIR: "A part of that path is not a folder in the workspace.",
  EISDIR: "That is a folder.",
  EPERM: "That is a folder, or is protected.",
  EACCES: "Its permissions forbid that.",
  ENAMETOOLONG: "That name is too long.",
  ENXIO: "That is not a plain file.",
  ELOOP: "That is a link that leads out of the workspace, or nowhere.",
};

interface LocalFolderOptions {
  /** The data folder, which no workspace may see. */
  data: string;
  limits: WorkspaceLimits;
  bwrap: () => string | undefined;
}

/** A task's folder holds its `files`, its marker, and the temporary files of a shell that has no sandbox. */
class LocalFolder implements Folder {
  readonly path: string;
  readonly shell: Shell;
  private readonly jail: Jail;
  private readonly scanner: Scanner;

  constructor(
    private readonly home: string,
    private readonly settings: WorkspaceSettings,
    private readonly blobs: Blobs,
    private readonly options: LocalFolderOptions,
  ) {
    this.path = join(home, "files");
    this.jail = new Jail(this.path);
    this.scanner = new Scanner(this.jail, blobs, settings.ignore, options.limits);
    this.shell = new LocalShell(
      (network) =>
        launchPlan(
          { ...settings, files: this.path, temporary: join(home, "tmp"), hidden: options.data, network },
          options.bwrap(),
        ),
      settings.network,
    );
  }

  get isSandboxed(): boolean {
    return this.options.bwrap() !== undefined;
  }

  async marker(): Promise<FolderMarker | undefined> {
    return existsSync(this.path) ? markerIn(this.home) : undefined;
  }

  setMarker(marker: FolderMarker): Promise<void> {
    return writeFile(join(this.home, "mark.json"), JSON.stringify(marker));
  }

  async create(keepsOld: boolean): Promise<void> {
    const { from } = this.settings;
    if (keepsOld) await setAside(this.home, this.path);
    for (const name of await readdir(this.home).catch(() => []))
      if (!isAside(name)) await removeTree(join(this.home, name));
    await mkdir(this.path, { recursive: true, mode: 0o700 });
    if (from === undefined) return;
    const source = await realpath(from);
    if (isWithin(source, await realpath(this.options.data))) {
      throw new Error(`workspace.from is ${from}, which holds the data folder and its secrets. Name another folder.`);
    }
    await cp(source, this.path, { recursive: true, verbatimSymlinks: true });
  }

  async capture(known: Files) {
    const head = await this.read(".git/HEAD").catch(() => undefined);
    const branch = head?.toString("utf8", 0, 300).trim().replace("ref: refs/heads/", "") ?? null;
    const scan = await this.scanner.scan(known);
    const keptIn = `${hostname()}:${this.path}`;
    return { ...scan, leftOut: scan.leftOut.map((file) => ({ ...file, keptIn, missing: false })), branch };
  }

  async restore(files: Files, spared = (_path: string) => false): Promise<void> {
    const present = (await this.scanner.scan(undefined)).files;
    const changes = filesChanged(present, files).filter(([path, entry]) => entry !== null || !spared(path));
    for (const [path] of changes.filter(([changed]) => present.has(changed)).sort(([a], [b]) => b.length - a.length)) {
      await this.jail.at(path.split("/"), false, removeTree);
    }
    await pLimit(DOWNLOADS_AT_ONCE).map(
      changes,
      ([path, entry]) =>
        entry &&
        this.jail.at(path.split("/"), true, async (here) => {
          if (entry.kind === "folder") await mkdir(here, { recursive: true });
          else if (entry.kind === "link") await symlink(entry.target, here);
          else await put(here, await this.blobs.get(entry.blob), entry.executable ? 0o755 : 0o644);
        }),
    );
    const old = await takeBack(this.home, this.jail, spared, (found) => this.scanner.isIgnored(found));
    if (old) await removeTree(old);
  }

  read(path: string): Promise<Buffer> {
    return this.withSafeErrors(async () =>
      this.jail.at(await this.jail.segmentsOf(path), false, (here) =>
        withFile(here, O_RDONLY, (file, bytes) => this.requireSmall(bytes) ?? file.readFile()),
      ),
    );
  }

  write(path: string, bytes: Buffer): Promise<void> {
    return this.withSafeErrors(
      async () =>
        this.requireSmall(bytes.length) ??
        this.jail.at(await this.jail.segmentsOf(path), true, (here) => put(here, bytes)),
    );
  }

  delete(path: string): Promise<void> {
    return this.withSafeErrors(async () => this.jail.at(await this.jail.segmentsOf(path, false), false, unlink));
  }

  list(path: string, depth: number): Promise<{ lines: string[]; isWhole: boolean }> {
    const lines: string[] = [];
    let isWhole = true;
    return this.withSafeErrors(async () => {
      const segments = await this.jail.segmentsOf(path);
      const visit = (found: Found) => {
        const { stats } = found;
        isWhole = lines.length < LISTED_MAX;
        if (!isWhole) return false;
        lines.push(
          `${found.path}${stats.isDirectory() ? "/" : stats.isSymbolicLink() ? " (link)" : ` (${stats.size} bytes)`}`,
        );
        return (
          found.path.split("/").length - segments.length < depth &&
          !this.scanner.isIgnored(found) &&
          basename(found.path) !== ".git"
        );
      };
      await this.jail.inFolder(segments, false, (folder) =>
        walk(folder, visit, segments.map((part) => `${part}/`).join("")),
      );
      return { lines, isWhole };
    });
  }

  private requireSmall(bytes: number): undefined {
    const { workspaceFileBytes } = this.options.limits;
    if (bytes <= workspaceFileBytes) return;
    throw new ToolError(
      `LIMIT_EXCEEDED: the file has ${bytes} bytes, and limits.workspaceFileBytes is ${workspaceFileBytes}.`,
    );
  }

  /** The system's own messages would show the model this machine's paths. */
  private async withSafeErrors<T>(work: () => Promise<T>): Promise<T> {
    try {
      return await work();
    } catch (error) {
      const code = errorCode(error);
      if (code === undefined) throw error;
      throw PROBLEMS[code] ? new ToolError(PROBLEMS[code]) : new Error(`The file system failed with ${code}.`);
    }
  }
}

async function markerIn(home: string): Promise<FolderMarker | undefined> {
  const marker = parseJson(await readFile(join(home, "mark.json"), "utf8").catch(() => ""));
  return isJsonObject(marker) ? (marker as unknown as FolderMarker) : undefined;
}

function put(here: string, bytes: Buffer, mode?: number): Promise<void> {
  return withFile(here, O_WRONLY | O_CREAT | O_TRUNC, async (file) => {
    await file.writeFile(bytes);
    if (mode !== undefined) await file.chmod(mode);
  });
}

/** Some tools leave folders that their owner may not write to. */
async function removeTree(path: string): Promise<void> {
  const remove = () => rm(path, { recursive: true, force: true, maxRetries: 3 });
  await remove().catch(async () => {
    const unlock = async ({ here, stats }: Found) => stats.isDirectory() && chmod(here, 0o700).then(() => true);
    await chmod(path, 0o700);
    await walk(path, unlock);
    await remove();
  });
}

export function localFolders(options: LocalFolderOptions): Folders {
  const parent = join(options.data, "workspaces");
  return {
    of: (taskId, settings, blobs) => new LocalFolder(join(parent, taskId), settings, blobs, options),
    taskIds: () => readdir(parent).catch(() => []),
    holdsLeftOut: async (taskId) =>
      (await hasAside(join(parent, taskId))) || (await markerIn(join(parent, taskId)))?.leftOut,
    remove: (taskId) => removeTree(join(parent, taskId)),
  };
}
