import { type Actor, personOf } from "../actor.ts";
import { brief } from "../text.ts";
import type { Instant } from "../time.ts";
import { type Budget, evolveBudget, initialBudget } from "./budget/state.ts";
import { type Call, evolveCalls } from "./calls/state.ts";
import { type Claim, evolveClaim, UNCLAIMED } from "./claim/state.ts";
import { type Conversation, evolveConversation, initialConversation } from "./conversation/state.ts";
import type { EventOf, TaskDraft, TaskEvent } from "./events.ts";
import type { Priority } from "./lifecycle/events.ts";
import { evolveLifecycle, type Lifecycle, STARTED } from "./lifecycle/state.ts";
import { evolveModel, initialModel, type ModelState } from "./model/state.ts";

/**
 * All that deciding needs. It points at payloads by revision and forgets finished calls, so its size and the cost of
 * an event do not grow with the history.
 */
export interface Task {
  id: string;
  agent: string;
  agentVersion: string;
  subjectRef: string | null;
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
  budget: Budget;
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
    budget: initialBudget(started),
  };
}

export function evolve(task: Task | undefined, event: TaskEvent): Task {
  if (event.type === "TaskStarted") return initialState(event);
  if (!task) throw new Error(`A task's stream cannot begin with ${event.type}.`);
  return {
    ...task,
    revision: event.revision,
    updatedAt: event.at,
    life: evolveLifecycle(task.life, event),
    claim: evolveClaim(task.claim, event),
    conversation: evolveConversation(task.conversation, event),
    model: evolveModel(task.model, event),
    calls: evolveCalls(task.calls, event),
    budget: evolveBudget(task.budget, event, task.claim.worker),
  };
}

export function decide(task: Task, command: Command, moment: Moment): Decision {
  const events = command(task, moment).map(
    (draft, index): TaskEvent => ({
      ...draft,
      revision: task.revision + index + 1,
      at: moment.now,
      actor: moment.actor,
    }),
  );
  return { task: events.reduce(evolve, task), events };
}
