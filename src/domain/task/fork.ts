import { personOf } from "../core/actor.ts";
import { singleLine } from "../core/text.ts";
import type { Instant } from "../core/time.ts";
import { evolveCalls } from "./calls.ts";
import { UNCLAIMED } from "./claim.ts";
import type { EventOf } from "./events.ts";
import { isHelper } from "./helpers.ts";
import { GOAL_PREVIEW_BYTES, initialState, type Task } from "./task.ts";
import type { ForkTools } from "./tool-rules.ts";

export interface Fork {
  /** Null for a task that is simulated from its start. */
  parent: { id: string; revision: number; recordedUpTo: number; at: Instant } | null;
  tools: ForkTools;
}

export const TASK_KINDS = ["REAL", "REHEARSAL", "IMPORTED", "MEMORY", "OBSERVED"] as const;
export type TaskKind = (typeof TASK_KINDS)[number];

/** Whether the task is a dry run, none of whose calls may have a real effect. */
export const isDryRun = ({ fork }: Pick<Task, "fork">): boolean => fork !== null && fork.tools !== "LIVE";

export function kindOf(task: Task): TaskKind {
  if (task.imported) return "IMPORTED";
  if (task.observed) return "OBSERVED";
  if (isDryRun(task)) return "REHEARSAL";
  return isHelper(task.agent) ? "MEMORY" : "REAL";
}

export function initialFork({ data }: EventOf<"TaskStarted">): Fork | null {
  return data.mode === "simulated" ? { parent: null, tools: "SIMULATED" } : null;
}

/** A fork's first state is its parent's, without the parent's worker, origin, approvals and waits. */
export function forked(parent: Task, event: EventOf<"TaskForked">): Task {
  const { data, content, revision, at } = event;
  const task = data.start
    ? initialState(parent.features, { ...event, type: "TaskStarted", data: data.start, content: null, revision: 0 })
    : parent;
  return {
    ...task,
    id: data.task,
    rootId: null,
    agent: data.agent,
    agentVersion: data.agentVersion,
    startedBy: personOf(event.actor),
    origin: null,
    goalPreview: data.editsGoal ? content && singleLine(content.goal ?? "", GOAL_PREVIEW_BYTES) : parent.goalPreview,
    goalRevision: data.editsGoal ? revision : parent.goalRevision,
    revision,
    createdAt: at,
    updatedAt: at,
    imported: false,
    observed: false,
    fork: {
      parent: { id: data.parent, revision: data.revision, recordedUpTo: data.recordedUpTo, at: parent.updatedAt },
      tools: data.tools,
    },
    lifecycle: { ...task.lifecycle, paused: false, error: null, cause: null },
    claim: UNCLAIMED,
    calls: evolveCalls(task.calls, event),
    budget: { ...task.budget, countedTo: at },
    waits: { ...task.waits, open: [], keys: {} },
    undo: { ...task.undo, onFailure: data.tools === "LIVE" && task.undo.onFailure },
  };
}

/** Whether the task has real effects, being neither a dry run nor the record of a run elsewhere. */
export const isLive = (task: Task): boolean => !task.imported && !task.observed && !isDryRun(task);
