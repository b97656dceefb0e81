import { type Json, sameJson } from "../core/json.ts";
import { indentedList, singleLine } from "../core/text.ts";
import type { EventOf, NewTaskEvent } from "../task/events.ts";
import type { FileEntry, LeftOutFile, ShellEnvironment, SnapshotChange } from "./events.ts";
import { leftOutText } from "./left-out.ts";
import { CHANGED_PATHS_MAX } from "./state.ts";

export type Files = ReadonlyMap<string, FileEntry>;

/** A workspace as the log has it. */
export interface Snapshot {
  id: string;
  files: Files;
  environment: ShellEnvironment;
  custom: Json;
  /** How many entries it leaves out, and the first of them. */
  skipped: number;
  leftOut: LeftOutFile[];
}

const LEFT_OUT_SHOWN_MAX = 10;

const NEW_SHELL: ShellEnvironment = { directory: ".", variables: {}, branch: null, setup: null, background: [] };

/** The snapshot that these events add up to. */
export async function snapshotFrom(events: AsyncIterable<EventOf<"WorkspaceSnapshotted">>): Promise<Snapshot | null> {
  const files = new Map<string, FileEntry>();
  let snapshot = null as Snapshot | null;
  for await (const { data, content } of events) {
    for (const [path, entry] of content?.files ?? []) {
      if (entry) files.set(path, entry);
      else files.delete(path);
    }
    const environment = content?.environment ?? snapshot?.environment ?? NEW_SHELL;
    const custom = content?.custom === undefined ? (snapshot?.custom ?? null) : content.custom;
    const leftOut = content?.leftOut ?? snapshot?.leftOut ?? [];
    snapshot = { id: data.id, skipped: data.skipped, leftOut, files, environment, custom };
  }
  return snapshot;
}

export function filesChanged(before: Files, after: Files): SnapshotChange["files"] {
  return [
    ...[...before.keys()].filter((path) => !after.has(path)).map((path): [string, null] => [path, null]),
    ...[...after].filter(([path, entry]) => before.get(path) !== entry && !sameJson(before.get(path), entry)),
  ];
}

/** The changed paths to show as changed files, which excludes folders and the contents of `.git`. */
function filesAmong(before: Files, changes: SnapshotChange["files"]): string[] {
  return changes
    .filter(([path, entry]) => (entry ?? before.get(path))?.kind !== "folder" && !/(^|\/)\.git\//.test(path))
    .map(([path]) => path);
}

/** Notes for the model on what a newly opened workspace has lost, beside changes to its files. */
export function openingNotes(before: ShellEnvironment | null, isNew: boolean, missing: LeftOutFile[]): NewTaskEvent[] {
  const stopped = before?.background.filter(({ restart }) => !restart) ?? [];
  const lines = [
    ...(isNew && before?.setup
      ? [
          "It was rebuilt. Your files are back, but ignored ones are as the setup script made them from the original files.",
        ]
      : []),
    ...(missing.length > 0
      ? ["These files were in no snapshot, and could not be restored:", ...missing.map(leftOutText)]
      : []),
    ...stopped.map(
      ({ command }) => `This background command was stopped, and not started again: ${singleLine(command, 300)}`,
    ),
  ];
  const message = `About the workspace:${indentedList(lines, 4000)}`;
  return lines.length > 0 ? [{ type: "WorkspaceDrifted", data: { count: 0 }, content: { message } }] : [];
}

/** The events that take the log from one snapshot to the next. There are none if the two are the same. */
export function snapshotEvents(before: Snapshot | null, after: Snapshot, drifted = false): NewTaskEvent[] {
  const earlier = before?.files ?? new Map();
  const content: SnapshotChange = {
    files: filesChanged(earlier, after.files),
    ...(!sameJson(before?.environment, after.environment) && { environment: after.environment }),
    ...(!sameJson(before?.custom ?? null, after.custom) && { custom: after.custom }),
    ...(!sameJson(before?.leftOut ?? [], after.leftOut) && { leftOut: after.leftOut }),
  };
  if (content.files.length === 0 && Object.keys(content).length === 1 && before?.skipped === after.skipped) return [];
  const data = { id: after.id, base: before?.id ?? null, skipped: after.skipped };
  const paths = before ? filesAmong(earlier, content.files) : [];
  const isLeftOut = (path: string) => after.leftOut.some((file) => file.path === path);
  const events: NewTaskEvent[] = [{ type: "WorkspaceSnapshotted", data, content }];
  const leftOut = content.leftOut?.slice(0, LEFT_OUT_SHOWN_MAX).map(leftOutText);
  if (paths.length > 0 || leftOut) {
    events.push({
      type: "FilesChanged",
      data: { count: paths.length },
      content: { paths: paths.slice(0, CHANGED_PATHS_MAX), ...(leftOut && { leftOut }) },
    });
  }
  const branchMoved = before?.environment.branch !== after.environment.branch;
  if (before && drifted && (paths.length > 0 || branchMoved)) {
    const changeTo = (path: string) => {
      if (!after.files.has(path) && !isLeftOut(path)) return "removed";
      return earlier.has(path) ? "changed" : "added";
    };
    const lines = paths.map((path) => `${singleLine(path, 300)} was ${changeTo(path)}`);
    if (branchMoved) lines.unshift(`the git branch is now ${singleLine(after.environment.branch ?? "none", 200)}`);
    const message = `The workspace has changed since its last snapshot, and not by a call that you saw end:${indentedList(lines, 2000)}`;
    events.push({ type: "WorkspaceDrifted", data: { count: paths.length }, content: { message } });
  }
  return events;
}
