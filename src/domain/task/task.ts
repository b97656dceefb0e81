import { type Actor, personOf } from "../core/actor.ts";
import { singleLine } from "../core/text.ts";
import type { Instant } from "../core/time.ts";
import type { Owned } from "../log/owner.ts";
import { type Budget, evolveBudget, initialBudget } from "./budget.ts";
import { type Call, evolveCalls } from "./calls.ts";
import { type Claim, evolveClaim, UNCLAIMED } from "./claim.ts";
import type { EventOf, NewTaskEvent, Priority, TaskEvent } from "./events.ts";
import { evolveFailedCalls, type FailedCalls, NO_FAILED_CALLS } from "./failed-calls.ts";
import type { Feature } from "./feature.ts";
import { type Fork, forked, initialFork } from "./fork.ts";
import { hooksOf } from "./hooks.ts";
import { evolveLifecycle, INITIAL_LIFECYCLE, type Lifecycle } from "./lifecycle.ts";
import type { Origin } from "./origin.ts";
import { goalText } from "./start.ts";
import { evolveUndo, initialUndo, type Undo } from "./undo.ts";
import { evolveWaits, NO_WAITS, type Waits } from "./waits.ts";

/**
 * The state that commands decide on. It points at payloads by revision and forgets finished calls, so its size and the
 * cost of an event do not grow with the history. Each feature declares its own part of it.
 */
export interface Task extends Owned {
  /** The features that the task is folded with. They are code, and are never stored. */
  features: readonly Feature[];
  id: string;
  /** The id of the task's topmost ancestor, or null if it has no parent. */
  rootId: string | null;
  agent: string;
  agentVersion: string;
  startedBy: string;
  origin: Origin | null;
  priority: Priority;
  goalPreview: string | null;
  goalRevision: number;
  revision: number;
  createdAt: Instant;
  updatedAt: Instant;
  lifecycle: Lifecycle;
  claim: Claim;
  calls: readonly Call[];
  failedCalls: FailedCalls;
  budget: Budget;
  waits: Waits;
  undo: Undo;
  fork: Fork | null;
  /** Whether the task is an imported transcript, which never runs. */
  imported: boolean;
  /** Whether the task is the record of an agent that runs elsewhere. Perdure runs none of its calls. */
  observed: boolean;
}

export interface Moment {
  now: Instant;
  actor: Actor;
}

/** Decides which events to append to a task, or throws if it cannot. No events means that nothing changes. */
export type Command = (task: Task, moment: Moment) => NewTaskEvent[];

export interface Decision {
  task: Task;
  events: TaskEvent[];
}

export function initialState(features: readonly Feature[], started: EventOf<"TaskStarted">): Task {
  const { data, content } = started;
  const task = {
    features,
    id: data.task,
    rootId: null,
    agent: data.agent,
    agentVersion: data.agentVersion,
    subjectRef: data.subjectRef,
    keyRef: data.keyRef,
    startedBy: personOf(started.actor),
    origin: data.origin,
    priority: data.priority,
    goalPreview: content && singleLine(goalText(content) ?? "", GOAL_PREVIEW_BYTES),
    goalRevision: 0,
    revision: started.revision,
    createdAt: started.at,
    updatedAt: started.at,
    lifecycle: INITIAL_LIFECYCLE,
    claim: UNCLAIMED,
    calls: [] as readonly Call[],
    failedCalls: NO_FAILED_CALLS,
    budget: initialBudget(started),
    waits: NO_WAITS,
    undo: initialUndo(started),
    fork: initialFork(started),
    imported: data.mode === "imported",
    observed: data.mode === "observed",
  } as Task;
  for (const feature of features) Object.assign(task, feature.initialState?.(started, task));
  return task;
}

export const GOAL_PREVIEW_BYTES = 200;

export function evolve(before: Task, event: TaskEvent): Task {
  const task = event.type === "TaskForked" ? forked(before, event) : evolveCore(before, event);
  for (const evolvePart of hooksOf(task.features, "evolve")) Object.assign(task, evolvePart(task, event));
  return task;
}

/** Like `evolve`, but it also accepts the stream's first event. */
export function fold(features: readonly Feature[], task: Task | undefined, event: TaskEvent): Task {
  if (event.type === "TaskStarted") return initialState(features, event);
  if (!task) throw new Error(`A task's stream cannot begin with ${event.type}.`);
  return evolve(task, event);
}

function evolveCore(before: Task, event: TaskEvent): Task {
  // A copy. A spread would give tasks several hidden classes in Node.js 20, which slows every read of their fields.
  const { ...task } = before;
  task.revision = event.revision;
  task.updatedAt = event.at;
  task.lifecycle = evolveLifecycle(before.lifecycle, event);
  task.claim = evolveClaim(before.claim, event);
  task.calls = evolveCalls(before.calls, event);
  task.failedCalls = evolveFailedCalls(before.failedCalls, event, task.calls);
  task.budget = evolveBudget(before.budget, event, before.claim.worker);
  task.waits = evolveWaits(before.waits, event, task.calls);
  task.undo = evolveUndo(before.undo, event);
  return task;
}

/** Runs a command, gives its events their revisions and applies them. Nothing is stored yet. */
export function decide(
  task: Task,
  command: Command,
  moment: Moment,
  redact = (event: NewTaskEvent) => event,
  apply = evolve,
): Decision {
  const { now: at, actor } = moment;
  const events = command(task, moment)
    .map(redact)
    .map(
      ({ type, data, content }, index) =>
        ({ type, data, content, revision: task.revision + index + 1, at, actor }) as TaskEvent,
    );
  return { task: events.reduce(apply, task), events };
}

export const rootOf = ({ rootId, id }: Task): string => rootId ?? id;

/** How many events a fork inherits. Its own stream counts from there. */
export const baseOf = ({ fork }: Task): number | undefined => (fork?.parent ? fork.parent.revision + 1 : undefined);
