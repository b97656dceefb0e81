import type { Json } from "../../domain/core/json.ts";
import type { BlobPointer } from "../../domain/log/content.ts";
import type { ShellEnvironment } from "../../domain/workspaces/events.ts";
import type { Files, Snapshot } from "../../domain/workspaces/snapshot.ts";
import type { TaskContext } from "../tools/contract.ts";

export interface WorkspaceHookContext extends TaskContext {
  workspace: Workspace;
  signal: AbortSignal;
}

export interface WorkspaceSettings {
  /** A folder that is copied into each new workspace. */
  from: string | undefined;
  setup: string | undefined;
  network: boolean | "setup";
  /** Patterns in the form of .gitignore, for what snapshots leave out. */
  ignore: string[];
  variables: Record<string, string>;
  /** Further paths that the sandbox may read. */
  mounts: string[];
  /** What `tools.shell` says of approval. `waived` lets commands run unconfined with nobody asked. */
  shellApproval: "unset" | "set" | "waived";
  timeoutMs: number;
  /** Set for a dry run, in which no background command is started again and the model is told of no loss. */
  isolated?: boolean;
  snapshot: ((context: WorkspaceHookContext) => unknown) | undefined;
  restore: ((state: Json, context: WorkspaceHookContext) => unknown) | undefined;
}

/** A task's blobs. */
export interface Blobs {
  nameOf(bytes: Buffer): string;
  put(bytes: Buffer): Promise<BlobPointer>;
  get(pointer: BlobPointer): Promise<Buffer>;
}

/** A marker records what a folder on this machine was last known to hold. */
export interface FolderMarker {
  process: string;
  /** The id of the snapshot that the folder matches. It is null while a call is changing the files. */
  snapshot: string | null;
  /** The snapshot that the last change began from, and whether that change may be thrown away if it was never logged. */
  base: string | null;
  revertible: boolean;
  /** Whether the folder held something that its last snapshot left out. */
  leftOut?: boolean;
}

export interface Shell {
  /** Carries the directory and variables over from the last command, and on to the next. */
  run(command: string, timeoutMs: number, signal: AbortSignal): Promise<CommandResult>;
  /** Runs a command from the workspace's root, in a new environment. */
  runInNewShell(command: string, signal: AbortSignal): Promise<CommandResult>;
  setUp(script: string, signal: AbortSignal): Promise<CommandResult>;
  /** Starts a background command, and returns its job number. */
  start(command: string, restart: boolean): Promise<number>;
  describe(): Pick<ShellEnvironment, "directory" | "variables" | "background">;
  /** Ends every process, and starts those of the environment's background commands that may restart. */
  restore(environment: ShellEnvironment): Promise<void>;
  close(): Promise<void>;
}

/** One task's files on this machine. Paths are the model's, and one that leads out is a `ToolError`. */
export interface Folder {
  readonly path: string;
  readonly shell: Shell;
  readonly isSandboxed: boolean;
  /** Gives undefined if the folder is not there. */
  marker(): Promise<FolderMarker | undefined>;
  setMarker(marker: FolderMarker): Promise<void>;
  /** Recreates the folder from `from`. With `setAside`, the old files are kept for `restore` to take some back. */
  create(setAside: boolean): Promise<void>;
  /** Scans the folder, and stores the blobs of the files that `known` does not hold already. */
  capture(known: Files): Promise<Pick<Snapshot, "files" | "skipped" | "leftOut"> & { branch: string | null }>;
  /** Makes the folder hold exactly these files, leaving protected paths alone. */
  restore(files: Files, isProtected?: (path: string) => boolean): Promise<void>;
  read(path: string): Promise<Buffer>;
  write(path: string, bytes: Buffer): Promise<void>;
  delete(path: string): Promise<void>;
  list(path: string, depth: number): Promise<{ lines: string[]; isWhole: boolean }>;
}

export interface Folders {
  of(taskId: string, settings: WorkspaceSettings, blobs: Blobs): Folder;
  taskIds(): Promise<string[]>;
  /** Whether the folder may hold something that is in no snapshot. It is undefined if the marker does not say. */
  holdsLeftOut(taskId: string): Promise<boolean | undefined>;
  remove(taskId: string): Promise<void>;
}

declare module "../agent/deployment.ts" {
  interface AgentCode {
    workspace?: WorkspaceSettings;
  }
}
declare module "../tools/contract.ts" {
  interface ToolContext {
    /** Set when the agent has a workspace. */
    workspace?: Workspace;
  }
}

export interface Workspace {
  /** The folder on this machine. The model decides what is in it, symlinks included. */
  path: string;
  /** Runs a bash command from the workspace's root, in its sandbox if there is one. */
  run(command: string): Promise<CommandResult>;
}

export interface CommandResult {
  /** Null when the command was killed. */
  exitCode: number | null;
  output: string;
}
