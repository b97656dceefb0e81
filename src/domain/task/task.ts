import { type Actor, personOf } from "../actor.ts";
import type { JsonObject } from "../json.ts";
import type { Owned } from "../log/owner.ts";
import { brief } from "../text.ts";
import type { Instant } from "../time.ts";
import { type Budget, evolveBudget, initialBudget } from "./budget/state.ts";
import { evolveFailedCalls, type FailedCalls, NO_FAILED_CALLS } from "./calls/failures.ts";
import { type Call, evolveCalls } from "./calls/state.ts";
import { type Claim, evolveClaim, UNCLAIMED } from "./claim/state.ts";
import { evolveContext, NEW_CONTEXT, type PromptContext } from "./context/state.ts";
import { type Conversation, evolveConversation, initialConversation } from "./conversation/state.ts";
import { type Delegation, evolveDelegation, initialDelegation } from "./delegation/state.ts";
import type { EventOf, TaskDraft, TaskEvent } from "./events.ts";
import type { Fork } from "./fork/state.ts";
import { forked, initialFork } from "./fork/state.ts";
import type { Priority } from "./lifecycle/events.ts";
import { evolveLifecycle, type Lifecycle, STARTED } from "./lifecycle/state.ts";
import type { TaskMemory } from "./memory/state.ts";
import { evolveMemory, initialMemory } from "./memory/state.ts";
import { evolveModel, initialModel, type ModelState } from "./model/state.ts";
import type { Awakening } from "./origin/state.ts";
import { evolveOrigin, initialOrigin } from "./origin/state.ts";
import { evolveStages, initialStages, type Stages } from "./stages/state.ts";
import { evolveUndo, initialUndo, type Undo } from "./undo/state.ts";
import { evolveVerification, initialVerification, type Verification } from "./verification/state.ts";
import { evolveWaits, NO_WAITS, type Waits } from "./waits/state.ts";
import { evolveFields } from "./working/fields.ts";
import { evolveFindings, type Findings, NO_FINDINGS } from "./working/findings.ts";
import { evolvePlan, NO_PLAN, type Plan } from "./working/plan.ts";
import { evolveWorkspace, initialWorkspace, type WorkspaceState } from "./workspace/state.ts";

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
  origin: Awakening | null;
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
export type Command = (task: Task, moment: Moment) => TaskDraft[];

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

export function decide(task: Task, command: Command, moment: Moment, redact = (draft: TaskDraft) => draft): Decision {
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
