import { brief, listed } from "../../text.ts";
import type { EventOf, TaskEvent } from "../events.ts";
import type { Task } from "../task.ts";

export interface WorkspaceState {
  /** Whether the worker that holds the task has its files. */
  open: boolean;
  snapshot: { id: string; revision: number; skipped: number } | null;
  /** The newest first. */
  changed: readonly string[];
  /** Whether the checks of the present answer may run commands unconfined. */
  checks?: "held" | "allowed";
}

export const CHANGED_PATHS_MAX = 100;

export function initialWorkspace({ data }: EventOf<"TaskStarted">): WorkspaceState | null {
  return data.workspace ? { open: false, snapshot: null, changed: [] } : null;
}

export function evolveWorkspace(workspace: WorkspaceState | null, event: TaskEvent): WorkspaceState | null {
  if (!workspace) return null;
  switch (event.type) {
    case "TaskClaimed":
    case "TaskReleased":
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
    case "FilesChanged":
      return {
        ...workspace,
        changed: [...new Set([...(event.content?.paths ?? []), ...workspace.changed])].slice(0, CHANGED_PATHS_MAX),
      };
    default:
      return workspace;
  }
}

export function changedFilesText({ workspace }: Task, maxBytes: number): string | null {
  return (
    workspace &&
    listed(
      workspace.changed.map((path) => brief(path, 300)),
      maxBytes / 2,
    )
  );
}

export function skippedFilesText({ workspace }: Task): string | null {
  const skipped = workspace?.snapshot?.skipped;
  return skipped ? `${skipped} files are past the limits of a snapshot, and would be lost with this machine` : null;
}
