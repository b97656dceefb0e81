import { indentedList, singleLine } from "../core/text.ts";
import type { EventOf, TaskEvent } from "../task/events.ts";
import type { Task } from "../task/task.ts";

export interface WorkspaceState {
  /** Whether the worker that holds the task has its files. */
  open: boolean;
  snapshot: { id: string; revision: number; skipped: number } | null;
  /** The changed paths, newest first. */
  changed: readonly string[];
  /** Whether more paths have changed than `changed` holds. */
  hasChangedMore: boolean;
  /** A line for each of the first files that the snapshot leaves out. */
  leftOut: readonly string[];
  /** Whether the checks of the present answer may run commands unconfined. */
  checks?: "held" | "allowed";
}

export const CHANGED_PATHS_MAX = 100;

export function initialWorkspace({ data }: EventOf<"TaskStarted">): WorkspaceState | null {
  return data.workspace ? { open: false, snapshot: null, changed: [], hasChangedMore: false, leftOut: [] } : null;
}

export function evolveWorkspace(workspace: WorkspaceState, event: TaskEvent): WorkspaceState {
  switch (event.type) {
    case "TaskClaimed":
    case "TaskReleased":
    case "TaskForked":
      return { ...workspace, open: false };
    case "ToolCallReplayed":
      return event.data.files ? { ...workspace, open: false } : workspace;
    case "ChecksHeld":
      return { ...workspace, checks: "held" };
    case "TaskResumed":
      return workspace.checks ? { ...workspace, checks: "allowed" } : workspace;
    case "ModelRequested":
      return workspace.checks ? { ...workspace, checks: undefined } : workspace;
    case "WorkspaceOpened":
      return { ...workspace, open: true };
    case "WorkspaceSnapshotted":
      return { ...workspace, snapshot: { id: event.data.id, skipped: event.data.skipped, revision: event.revision } };
    case "FilesChanged": {
      const changed = [...new Set([...(event.content?.paths ?? []), ...workspace.changed])];
      return {
        ...workspace,
        changed: changed.slice(0, CHANGED_PATHS_MAX),
        hasChangedMore: workspace.hasChangedMore || Math.max(changed.length, event.data.count) > CHANGED_PATHS_MAX,
        leftOut: event.content?.leftOut ?? workspace.leftOut,
      };
    }
    default:
      return workspace;
  }
}

export function changedFilesText({ workspace }: Task, maxBytes: number): string | null {
  if (!workspace) return null;
  const paths = workspace.changed.map((path) => singleLine(path, 300));
  return `${workspace.hasChangedMore ? `the latest ${paths.length}, of more` : ""}${indentedList(paths, maxBytes / 2)}`;
}

export function skippedFilesText({ workspace }: Task, maxBytes: number): string | null {
  const skipped = workspace?.snapshot?.skipped;
  if (!skipped) return null;
  const some = workspace.leftOut.length > 0 && workspace.leftOut.length < skipped ? " The first are:" : "";
  return `${skipped} files are past the limits of a snapshot, so they are not in the log, and stay only on the machine that made them.${some}${indentedList(workspace.leftOut, maxBytes / 2)}`;
}
