import { evolveContext, NEW_CONTEXT, type PromptContext } from "../agent/context.ts";
import { type Conversation, evolveConversation, initialConversation } from "../agent/conversation.ts";
import { evolveFields } from "../agent/fields.ts";
import { evolveFindings, type Findings, NO_FINDINGS } from "../agent/findings.ts";
import { evolveModel, initialModel, type ModelState } from "../agent/model.ts";
import { evolvePlan, NO_PLAN, type Plan } from "../agent/plan.ts";
import { evolveStages, initialStages, type Stages } from "../agent/stages.ts";
import { evolveVerification, initialVerification, type Verification } from "../agent/verification.ts";
import { type Actor, personOf } from "../core/actor.ts";
import type { JsonObject } from "../core/json.ts";
import { brief } from "../core/text.ts";
import type { Instant } from "../core/time.ts";
import { type Delegation, evolveDelegation, initialDelegation } from "../delegation/state.ts";
import type { Owned } from "../log/owner.ts";
import type { TaskMemory } from "../memory/task-state.ts";
import { evolveMemory, initialMemory } from "../memory/task-state.ts";
import type { TriggeredTask } from "../triggers/saved-state.ts";
import { evolveOrigin, initialOrigin } from "../triggers/saved-state.ts";
import { evolveWorkspace, initialWorkspace, type WorkspaceState } from "../workspaces/state.ts";
import type { EventOf, NewTaskEvent, TaskEvent } from "./all-events.ts";
import { type Budget, evolveBudget, initialBudget } from "./budget.ts";
import { type Call, evolveCalls } from "./calls.ts";
import { type Claim, evolveClaim, UNCLAIMED } from "./claim.ts";
import type { Priority } from "./events.ts";
import { evolveFailedCalls, type FailedCalls, NO_FAILED_CALLS } from "./failed-calls.ts";
import type { Fork } from "./fork.ts";
import { forked, initialFork } from "./fork.ts";
import { evolveLifecycle, type Lifecycle, STARTED } from "./lifecycle.ts";
import { evolveUndo, initialUndo, type Undo } from "./undo.ts";
import { evolveWaits, NO_WAITS, type Waits } from "./waits.ts";

/**
 * All that deciding needs. It points at payloads by revision and forgets finished calls, so its size and the cost of
 * an event do not grow with the history.
 */
export interface Task extends Owned {
  id: string;
  agent: string;
  agentVersion: string;
  startedBy: string;
  priority: Priority;
  goalBrief: string | null;
  revision: number;
  createdAt: Instant;
  updatedAt: Instant;
  life: Lifecycle;
  claim: Claim;
  conversation: Conversation;
  model: ModelState;
  calls: readonly Call[];
  failedCalls: FailedCalls;
  budget: Budget;
  context: PromptContext;
  waits: Waits;
  plan: Plan;
  findings: Findings;
  /** The agent's own state fields. */
  fields: JsonObject;
  stages: Stages;
  verification: Verification;
  delegation: Delegation;
  workspace: WorkspaceState | null;
  undo: Undo;
  origin: TriggeredTask | null;
  memory: TaskMemory | null;
  fork: Fork | null;
  /** It is a record of a run from elsewhere, and never runs. */
  imported: boolean;
  goalRevision: number;
}

export interface Moment {
  now: Instant;
  actor: Actor;
}

/** Says what happens to a task, or throws why it cannot. No events means that it is already so. */
export type Command = (task: Task, moment: Moment) => NewTaskEvent[];

export interface Decision {
  task: Task;
  events: TaskEvent[];
}

export function initialState(started: EventOf<"TaskStarted">): Task {
  const { data, content } = started;
  return {
    id: data.task,
    agent: data.agent,
    agentVersion: data.agentVersion,
    subjectRef: data.subjectRef,
    keyRef: data.keyRef,
    startedBy: personOf(started.actor),
    priority: data.priority,
    goalBrief: content && brief(content.goal, 200),
    revision: started.revision,
    createdAt: started.at,
    updatedAt: started.at,
    life: STARTED,
    claim: UNCLAIMED,
    conversation: initialConversation(started),
    model: initialModel(started),
    calls: [],
    failedCalls: NO_FAILED_CALLS,
    budget: initialBudget(started),
    context: NEW_CONTEXT,
    waits: NO_WAITS,
    plan: NO_PLAN,
    findings: NO_FINDINGS,
    fields: {},
    stages: initialStages(started),
    verification: initialVerification(started),
    delegation: initialDelegation(started),
    workspace: initialWorkspace(started),
    undo: initialUndo(started),
    origin: initialOrigin(started),
    memory: initialMemory(started),
    fork: initialFork(started),
    imported: data.mode === "imported",
    goalRevision: 0,
  };
}

export function evolve(task: Task | undefined, event: TaskEvent): Task {
  if (event.type === "TaskStarted") return initialState(event);
  if (!task) throw new Error(`A task's stream cannot begin with ${event.type}.`);
  if (event.type === "TaskForked") return forked(task, event);
  const calls = evolveCalls(task.calls, event);
  // Field by field, since a spread of this many is several times as slow.
  return {
    id: task.id,
    agent: task.agent,
    agentVersion: event.type === "AgentVersionResolved" ? event.data.agentVersion : task.agentVersion,
    subjectRef: task.subjectRef,
    keyRef: task.keyRef,
    startedBy: task.startedBy,
    priority: task.priority,
    goalBrief: task.goalBrief,
    revision: event.revision,
    createdAt: task.createdAt,
    updatedAt: event.at,
    life: evolveLifecycle(task.life, event),
    claim: evolveClaim(task.claim, event),
    conversation: evolveConversation(task.conversation, event),
    model: evolveModel(task.model, event),
    calls,
    failedCalls: evolveFailedCalls(task.failedCalls, event, calls),
    budget: evolveBudget(task.budget, event, task.claim.worker),
    context: evolveContext(task, event),
    waits: evolveWaits(task.waits, event, calls),
    plan: evolvePlan(task.plan, event),
    findings: evolveFindings(task.findings, event, calls),
    fields: evolveFields(task.fields, event),
    stages: evolveStages(task.stages, event),
    verification: evolveVerification(task.verification, event),
    delegation: evolveDelegation(task.delegation, event),
    workspace: evolveWorkspace(task.workspace, event),
    undo: evolveUndo(task.undo, event),
    origin: evolveOrigin(task.origin, event),
    memory: evolveMemory(task.memory, event),
    fork: event.type === "RecordingEnded" && task.fork ? { ...task.fork, recordingEnded: true } : task.fork,
    imported: task.imported,
    goalRevision: task.goalRevision,
  };
}

export function decide(
  task: Task,
  command: Command,
  moment: Moment,
  redact = (newEvent: NewTaskEvent) => newEvent,
): Decision {
  const events = command(task, moment)
    .map(redact)
    .map(
      ({ type, data, content }, index) =>
        ({
          type,
          data,
          content,
          revision: task.revision + index + 1,
          at: moment.now,
          actor: moment.actor,
        }) as TaskEvent,
    );
  return { task: events.reduce(evolve, task), events };
}
