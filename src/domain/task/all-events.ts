import {
  contextEvents,
  conversationEvents,
  modelEvents,
  stageEvents,
  verificationEvents,
  workingEvents,
} from "../agent/events.ts";
import { delegationEvents } from "../delegation/events.ts";
import { forkEvents } from "../forks/events.ts";
import type { EventIn, NewEvent } from "../log/event-type.ts";
import { recallEvents } from "../memory/task-events.ts";
import { originEvents } from "../triggers/saved-state.ts";
import { workspaceEvents } from "../workspaces/events.ts";
import { callEvents } from "./call-events.ts";
import { budgetEvents, claimEvents, lifecycleEvents, undoEvents, waitEvents } from "./events.ts";

export const taskEvents = {
  ...lifecycleEvents,
  ...claimEvents,
  ...conversationEvents,
  ...modelEvents,
  ...callEvents,
  ...budgetEvents,
  ...waitEvents,
  ...workingEvents,
  ...stageEvents,
  ...verificationEvents,
  ...contextEvents,
  ...delegationEvents,
  ...workspaceEvents,
  ...undoEvents,
  ...originEvents,
  ...recallEvents,
  ...forkEvents,
};

export type NewTaskEvent = NewEvent<typeof taskEvents>;
export type TaskEvent = EventIn<typeof taskEvents>;
export type EventOf<Type extends TaskEvent["type"]> = Extract<TaskEvent, { type: Type }>;
export type ContentOf<Type extends TaskEvent["type"]> = Extract<NewTaskEvent, { type: Type }>["content"];

/** The only events whose content the task's state quotes. Readers that need just the state open no other. */
export const QUOTED_EVENTS: ReadonlySet<string> = new Set<TaskEvent["type"]>([
  "TaskStarted",
  "TaskForked",
  "TaskPaused",
  "TaskFailed",
  "TaskCancelled",
  "ModelFailed",
  "ToolCallRejected",
  "ToolCallFailed",
  "ToolCallPostponed",
  "ToolCallDoubted",
  "WaitBegan",
  "PlanUpdated",
  "FindingsUpdated",
  "StateUpdated",
  "VerificationFailed",
  "StageFailed",
  "FilesChanged",
]);

/** Of the outcomes that are supplied, only a failure is quoted, and its data says so. */
export const isQuoted = (event: TaskEvent): boolean => event.type === "ToolCallReplayed" && !event.data.succeeded;
