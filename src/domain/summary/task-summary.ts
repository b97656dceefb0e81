import type { Instant } from "../core/time.ts";
import { type Owned, ownershipOf } from "../log/owner.ts";
import type { Usage } from "../task/budget.ts";
import type { BudgetLimits } from "../task/budget-limits.ts";
import type { Priority, WaitReason } from "../task/events.ts";
import { kindOf, type TaskKind } from "../task/fork.ts";
import { isActive } from "../task/lifecycle.ts";
import { type Needs, needsOf } from "../task/needs.ts";
import { stateBar } from "../task/state-bar.ts";
import { statusOf, type TaskStatus, waitingFor } from "../task/status.ts";
import type { Task } from "../task/task.ts";
import type { ForkTools } from "../task/tool-rules.ts";
import type { Wait } from "../task/waits.ts";
import { waitsFor } from "../task/waits.ts";

/** What is shown of a task at one revision, whether it comes from the stream or from a read model. */
export interface TaskSummary extends Owned {
  id: string;
  agent: string;
  agentVersion: string;
  priority: Priority;
  conversation: boolean;
  status: TaskStatus;
  waitingFor: WaitReason[];
  revision: number;
  replyRevision: number | null;
  resultRevision: number | null;
  questionRevision: number | null;
  /** When a sleep or the timeout of a wait ends. */
  wakesAt: Instant | null;
  stage: string | null;
  parentId: string | null;
  kind: TaskKind;
  needs: Needs;
  fork: { parentId: string; revision: number; tools: ForkTools } | null;
  /** Left out unless the task has been retried. */
  retriedAs?: string;
  goalRevision: number;
  /** Left out unless the task runs a workflow. */
  workflow?: { inputRevision: number };
  /** Set while the task is failed, or has paused itself. */
  trouble: { cause: string; stage: string | null; tool: string | null } | null;
  trigger: string | null;
  childCount: number;
  failedCallCount: number;
  failedTools: readonly string[];
  error: string | null;
  usage: Usage;
  limits: BudgetLimits;
  stateBar: string;
  createdAt: Instant;
  updatedAt: Instant;
}

export function summarize(task: Task): TaskSummary {
  const { id, agent, agentVersion, priority, revision, createdAt, updatedAt } = task;
  const deadlines = [...task.waits.open, isActive(task.lifecycle) ? task.billing.cap : null].flatMap(
    (wait) => wait?.until ?? [],
  );
  return {
    id,
    agent,
    agentVersion,
    ...ownershipOf(task),
    priority,
    conversation: task.conversation.started,
    status: statusOf(task),
    waitingFor: waitingFor(task),
    revision,
    replyRevision: task.conversation.replyRevision,
    resultRevision: task.verification.resultRevision,
    questionRevision: nextQuestion(task)?.revision ?? null,
    wakesAt: deadlines.length > 0 ? Math.min(...deadlines) : null,
    stage: task.stages.current?.stage ?? null,
    parentId: task.delegation.lineage?.parent ?? null,
    childCount: task.delegation.count,
    failedCallCount: task.failedCalls.count,
    failedTools: task.failedCalls.tools,
    trigger: task.origin?.trigger ?? null,
    kind: kindOf(task),
    needs: needsOf(task),
    fork: task.fork?.parent
      ? { parentId: task.fork.parent.id, revision: task.fork.parent.revision, tools: task.fork.tools }
      : null,
    ...(task.retry && { retriedAs: task.retry.fork }),
    goalRevision: task.goalRevision,
    ...(task.workflow && { workflow: { inputRevision: task.workflow.since ?? task.goalRevision } }),
    trouble:
      task.lifecycle.cause === null
        ? null
        : { cause: task.lifecycle.cause, stage: task.stages.current?.stage ?? null, tool: task.lifecycle.failedTool },
    error: task.lifecycle.error,
    usage: task.budget.usage,
    limits: task.budget.limits,
    stateBar: stateBar(task, updatedAt),
    createdAt,
    updatedAt,
  };
}

/** The question that the next message answers: the first of the latest step that has asked any. */
function nextQuestion(task: Task): Wait | undefined {
  const stepOf = ({ call }: Wait) => Number.parseInt(call, 10);
  return waitsFor(task, "INPUT").sort((a, b) => stepOf(b) - stepOf(a))[0];
}

export interface TaskCriteria {
  agents?: readonly string[];
  agentVersion?: string;
  statuses?: readonly TaskStatus[];
  subjectRef?: string;
  trigger?: string;
  kinds?: readonly TaskKind[];
  forkOf?: string;
  waitingFor?: WaitReason;
  asking?: boolean;
  pausedItself?: boolean;
  cause?: string;
  retried?: boolean;
  hasFailedCalls?: boolean;
  failedTool?: string;
  /** Bounds the time of creation: from `since`, up to but not including `until`. */
  since?: Instant;
  until?: Instant;
  /** Bounds the time of the last event in the same way. */
  updatedSince?: Instant;
  updatedUntil?: Instant;
}

export function matches(task: TaskSummary, criteria: TaskCriteria): boolean {
  const { agents, statuses, subjectRef, trigger, kinds, forkOf, since, until } = criteria;
  const { waitingFor, asking, pausedItself, hasFailedCalls, failedTool } = criteria;
  const { agentVersion, cause, retried, updatedSince, updatedUntil } = criteria;
  return (
    (agents?.includes(task.agent) ?? true) &&
    (agentVersion === undefined || agentVersion === task.agentVersion) &&
    (statuses?.includes(task.status) ?? true) &&
    (subjectRef === undefined || subjectRef === task.subjectRef) &&
    (kinds?.includes(task.kind) ?? true) &&
    (forkOf === undefined || forkOf === task.fork?.parentId) &&
    (waitingFor === undefined || task.waitingFor.includes(waitingFor)) &&
    (asking === undefined || asking === (task.questionRevision !== null)) &&
    (pausedItself === undefined || pausedItself === (task.status === "PAUSED" && task.trouble !== null)) &&
    (cause === undefined || cause === task.trouble?.cause) &&
    (retried === undefined || retried === (task.retriedAs !== undefined)) &&
    (hasFailedCalls === undefined || hasFailedCalls === task.failedCallCount > 0) &&
    (failedTool === undefined || task.failedTools.includes(failedTool)) &&
    (trigger === undefined || trigger === task.trigger) &&
    task.createdAt >= (since ?? -Infinity) &&
    task.createdAt < (until ?? Infinity) &&
    task.updatedAt >= (updatedSince ?? -Infinity) &&
    task.updatedAt < (updatedUntil ?? Infinity)
  );
}
