import { isUtf8 } from "node:buffer";
import { Arg, Args, Ctx, FieldResolver, Float, Int, ObjectType, Resolver, Root } from "type-graphql";
import type { BlobPointer } from "../../domain/log/content.ts";
import type { TaskSummary } from "../../domain/summary/task-summary.ts";
import type { Task } from "../../domain/task/task.ts";
import type { ShellEnvironment } from "../../domain/workspaces/events.ts";
import type { Snapshot } from "../../domain/workspaces/snapshot.ts";
import { shownBytes } from "../../runtime/audit/shown.ts";
import { shownSnapshot, type TaskFiles } from "../../runtime/workspaces/snapshots.ts";
import { connectionType, indexConnection, PageArgs, TwoWayArgs } from "../core/connection.ts";
import type { Context } from "../core/context.ts";
import { NonNull, Nullable } from "../core/decorators.ts";
import { Needs } from "../core/permissions.ts";
import { JsonScalar } from "../core/scalars.ts";
import { TaskType } from "../tasks/types.ts";
import { WorkingStateType } from "../tasks/working-state.ts";

declare module "../core/services.ts" {
  interface Services {
    files: TaskFiles;
  }
}

@ObjectType("WorkspaceFile", { description: "A file or a link in a workspace." })
class FileType {
  @NonNull(() => String, "The path within the workspace, with forward slashes.") path!: string;
  @NonNull(() => Int, "Its size, before any redaction.") bytes!: number;
  @NonNull(() => Boolean, "Whether it may be run.") executable!: boolean;
  @Nullable(() => String, "The target of a symlink, which has no content.") linkTarget!: string | null;
}

const FileConnection = connectionType("WorkspaceFile", () => FileType, { counted: true });

@ObjectType("LeftOutFile", { description: "A file in a workspace that is not stored in the log." })
class LeftOutFileType {
  @NonNull(() => String, "The path within the workspace, with forward slashes.") path!: string;
  @NonNull(() => Float, "Its size.") bytes!: number;
  @Nullable(() => String, "The key in `limits` that the file exceeds. It is null if the file could not be read.")
  limit!: string | null;
  @NonNull(() => String, "The machine and the folder that have the file. Only an erasure removes that folder.")
  keptIn!: string;
  @NonNull(() => Boolean, "Whether the task has since continued in a folder without the file.") missing!: boolean;
}

const LeftOutConnection = connectionType("LeftOutFile", () => LeftOutFileType, { counted: true });

@ObjectType("Workspace", {
  description:
    "A task's workspace as of its latest snapshot. It is read from the log, so it remains after the task has ended.",
})
class WorkspaceType {
  @NonNull(() => JsonScalar, "The directory, variables, git branch, setup script and background commands.")
  environment!: ShellEnvironment;
  @NonNull(() => Int, "How many files exceeded the limits of a snapshot, or could not be read.") skipped!: number;
}

type TaskFile = FileType & { task: Task; blob: BlobPointer | null };
type TaskWorkspace = Snapshot & { task: Task };

/** Reading a file counts as a row for each so many bytes, which bounds the memory of a request. */
const BYTES_PER_ROW = 1024;

function fileAt({ task, files }: TaskWorkspace, path: string): TaskFile | undefined {
  const entry = files.get(path);
  if (entry?.kind === "file") return { ...entry, task, path, linkTarget: null };
  return entry?.kind === "link"
    ? { task, path, bytes: 0, executable: false, linkTarget: entry.target, blob: null }
    : undefined;
}

const redactionOf = ({ services }: Context) => services.deployment().audit.redaction;

/** The fields of one file share a read. */
const contents = new WeakMap<TaskFile, Promise<{ bytes: Buffer; redacted: boolean } | null>>();

function contentOf(file: TaskFile, context: Context) {
  const read = async () => {
    context.chargeRows(file.bytes / BYTES_PER_ROW);
    if (!file.blob) return null;
    const stored = await context.services.files.bytes(file.task, file.blob);
    const bytes = shownBytes(stored, redactionOf(context));
    return { bytes, redacted: bytes !== stored };
  };
  const content = contents.get(file) ?? read();
  contents.set(file, content);
  return content;
}

@Resolver(() => TaskType)
export class TaskWorkspaceFields {
  @Needs("inspect")
  @FieldResolver(() => WorkspaceType, {
    nullable: true,
    description: "The task's workspace. It is null until the task has had one.",
  })
  async workspace(@Root() summary: TaskSummary, @Ctx() context: Context): Promise<TaskWorkspace | null> {
    const task = await context.stateOf(summary);
    const snapshot = await context.services.files.snapshot(task);
    return snapshot && { ...shownSnapshot(snapshot, redactionOf(context)), task };
  }
}

@Resolver(() => WorkspaceType)
export class WorkspaceFields {
  @FieldResolver(() => FileConnection, {
    description: "The files, in the order of their paths. Pin `atRevision` to page through those of a running task.",
  })
  files(@Root() workspace: TaskWorkspace, @Args(() => PageArgs) page: PageArgs, @Ctx() context: Context) {
    return indexConnection(
      context,
      page,
      [...workspace.files.keys()].sort().flatMap((path) => fileAt(workspace, path) ?? []),
    );
  }

  @FieldResolver(() => LeftOutConnection, { description: "The first 1,000 of the files that `skipped` counts." })
  leftOut(@Root() workspace: TaskWorkspace, @Args(() => TwoWayArgs) page: TwoWayArgs, @Ctx() context: Context) {
    return indexConnection(context, page, workspace.leftOut);
  }

  @FieldResolver(() => FileType, { nullable: true, description: "One file, by its path." })
  file(@Root() workspace: TaskWorkspace, @Arg("path", () => String) path: string) {
    return fileAt(workspace, path);
  }
}

@Resolver(() => FileType)
export class FileFields {
  @FieldResolver(() => String, {
    nullable: true,
    description: "The content as text. It is null if the content is not UTF-8.",
  })
  async text(@Root() file: TaskFile, @Ctx() context: Context) {
    const bytes = (await contentOf(file, context))?.bytes;
    return bytes && isUtf8(bytes) ? bytes.toString() : null;
  }

  @FieldResolver(() => String, { nullable: true, description: "The content in base64." })
  async base64(@Root() file: TaskFile, @Ctx() context: Context) {
    return (await contentOf(file, context))?.bytes.toString("base64");
  }

  @FieldResolver(() => Boolean, {
    description: "Whether a secret or a pattern is replaced in `text` and `base64`. The task's own file is unchanged.",
  })
  async redacted(@Root() file: TaskFile, @Ctx() context: Context) {
    return (await contentOf(file, context))?.redacted ?? false;
  }
}

@Resolver(() => WorkingStateType)
export class ChangedFilesField {
  @FieldResolver(() => [String], { description: "The last 100 paths that changed in its workspace, newest first." })
  changedFiles(@Root() { task }: WorkingStateType) {
    return task.workspace?.changed ?? [];
  }
}
