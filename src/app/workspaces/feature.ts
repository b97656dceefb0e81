import { ChangedFilesField, FileFields, TaskWorkspaceFields, WorkspaceFields } from "../../api/workspaces/fields.ts";
import { usesWorkspaces } from "../../infra/workspaces/config.ts";
import { localFolders } from "../../infra/workspaces/folder.ts";
import { findBwrap } from "../../infra/workspaces/sandbox.ts";
import { workspacesWorker } from "../../runtime/workspaces/handlers.ts";
import { TaskFiles } from "../../runtime/workspaces/snapshots.ts";
import { sweepFolders } from "../../runtime/workspaces/sweep.ts";
import type { AppFeature } from "../core/feature.ts";

export const workspacesApp: AppFeature = {
  resolvers: [TaskWorkspaceFields, WorkspaceFields, FileFields, ChangedFilesField],
  examine({ code }, environment) {
    if (!usesWorkspaces(code)) return [];
    const detail = findBwrap(environment)
      ? "The shell runs in bubblewrap."
      : "There is no bubblewrap, so each command in a workspace needs approval.";
    return [{ check: "sandbox", ok: true, detail }];
  },
  start(app, teardown) {
    const { folder, limits, environment } = app;
    const folders = localFolders({ data: folder.path, limits, bwrap: () => findBwrap(environment) });
    return {
      bind: (scoped) => ({
        services: { files: new TaskFiles(scoped.log) },
        worker: () => workspacesWorker({ ...scoped, folders }),
        onWorker: () => teardown.add(sweepFolders(folders, app)),
        erasure: { removeLocal: (taskId) => folders.remove(taskId) },
      }),
    };
  },
};
