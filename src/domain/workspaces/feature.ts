import { z } from "zod";
import { withNote } from "../agent/conversation.ts";
import type { FieldsOf } from "../log/event-type.ts";
import type { Feature } from "../task/feature.ts";
import { workspaceEvents } from "./events.ts";
import { changedFilesText, evolveWorkspace, initialWorkspace, skippedFilesText, type WorkspaceState } from "./state.ts";

const startData = { workspace: z.boolean() };
const agentFields = { workspace: z.object({ network: z.boolean() }).nullable().default(null) };
type WorkspaceEvents = typeof workspaceEvents;

declare module "../task/events.ts" {
  interface TaskEventTypes extends WorkspaceEvents {}
  interface StartData extends FieldsOf<typeof startData> {}
}
declare module "../task/task.ts" {
  interface Task {
    workspace: WorkspaceState | null;
  }
}
declare module "../task/policy.ts" {
  interface Actions {
    openWorkspace: object;
  }
}
declare module "../agent/definition.ts" {
  interface AgentFields extends FieldsOf<typeof agentFields> {}
}

export const workspacesFeature: Feature = {
  taskEvents: workspaceEvents,
  addsFields: { TaskStarted: { data: startData }, AgentVersionRegistered: { content: agentFields } },
  startFields: ({ workspace }) => ({ data: { workspace: workspace !== null } }),
  isOn: ({ workspace }) => workspace !== null,
  hasBegun: ({ workspace }) => Boolean(workspace?.snapshot),
  initialState: (started) => ({ workspace: initialWorkspace(started) }),

  evolve({ workspace, conversation }, event) {
    if (event.type === "WorkspaceDrifted") return { conversation: withNote(conversation, event.revision) };
    return workspace ? { workspace: evolveWorkspace(workspace, event) } : undefined;
  },

  /** Actions that need the files open the workspace first. With recorded tools, only checks need the files. */
  amendSchedule({ workspace, fork }, actions) {
    if (!workspace || workspace.open) return actions;
    const needFiles = fork?.tools === "RECORDED" ? ["check"] : ["callModel", "runCall", "check"];
    return actions.map((action) =>
      needFiles.includes(action.kind) ? { kind: "openWorkspace", at: action.at } : action,
    );
  },

  stateBar: {
    progress: [
      (task, _now, maxBytes) => ["Changed files", changedFilesText(task, maxBytes)],
      (task, _now, maxBytes) => ["Workspace", skippedFilesText(task, maxBytes)],
    ],
  },
};
