import type { Instant } from "../time.ts";
import type { BudgetLimits } from "./budget/events.ts";
import type { Usage } from "./budget/state.ts";
import type { WaitReason } from "./claim/events.ts";
import type { Priority } from "./lifecycle/events.ts";
import { stateBar } from "./state-bar.ts";
import { statusOf, type TaskStatus, waitingFor } from "./status.ts";
import type { Task } from "./task.ts";

/** What is shown of a task at one revision, whether it comes from the stream or from a read model. */
export interface TaskSummary {
  id: string;
  agent: string;
  agentVersion: string;
  subjectRef: string | null;
  priority: Priority;
  conversation: boolean;
  status: TaskStatus;
  waitingFor: WaitReason[];
  revision: number;
  replyRevision: number | null;
  error: string | null;
  usage: Usage;
  limits: BudgetLimits;
  stateBar: string;
  createdAt: Instant;
  updatedAt: Instant;
}

export function summarize(task: Task): TaskSummary {
  const { id, agent, agentVersion, subjectRef, priority, revision, createdAt, updatedAt } = task;
  return {
    id,
    agent,
    agentVersion,
    subjectRef,
    priority,
    conversation: task.conversation.started,
    status: statusOf(task),
    waitingFor: waitingFor(task),
    revision,
    replyRevision: task.conversation.replyRevision,
    error: task.life.error,
    usage: task.budget.usage,
    limits: task.budget.limits,
    stateBar: stateBar(task, updatedAt),
    createdAt,
    updatedAt,
  };
}

export interface TaskCriteria {
  agents?: readonly string[];
  statuses?: readonly TaskStatus[];
  subjectRef?: string;
  /** On the time of creation: from `since`, up to but not including `until`. */
  since?: Instant;
  until?: Instant;
}

export function matches(task: TaskSummary, { agents, statuses, subjectRef, since, until }: TaskCriteria): boolean {
  return (
    (agents?.includes(task.agent) ?? true) &&
    (statuses?.includes(task.status) ?? true) &&
    (subjectRef === undefined || subjectRef === task.subjectRef) &&
    task.createdAt >= (since ?? -Infinity) &&
    task.createdAt < (until ?? Infinity)
  );
}
