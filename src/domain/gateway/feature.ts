import { withdrawCalls } from "../task/call-attempts.ts";
import { isOpen } from "../task/calls.ts";
import type { TaskEvent } from "../task/events.ts";
import type { Feature } from "../task/feature.ts";
import { completeTask } from "../task/lifecycle.ts";
import { AT_ONCE } from "../task/policy.ts";
import type { Command, Task } from "../task/task.ts";

interface Observation {
  /** The revision of the latest request, and that of the latest reply unless a request has followed it. */
  request: number | null;
  reply: number | null;
}

declare module "../task/task.ts" {
  interface Task {
    observation: Observation | null;
  }
}
declare module "../task/policy.ts" {
  interface Actions {
    endObservation: object;
  }
}

/** The steps that a fork may make beyond those that its parent can have made. */
const FORK_STEPS = 50;

/** An observed task is a conversation whose every turn comes from its caller. It ends once it is closed or idle. */
export const gatewayFeature: Feature = {
  initialState: (_started, { observed, hasLoop }) => ({
    observation: observed ? { request: null, reply: null } : null,
    hasLoop: hasLoop && !observed,
  }),
  evolve: (task, event) => (task.observation ? evolveObserved(task, task.observation, event) : undefined),

  amendSchedule({ observed, billing, conversation: { open, lastActiveAt, idleMs } }, actions) {
    if (!observed) return actions;
    return billing.unbilled.length > 0 ? [] : [{ kind: "endObservation", at: open ? lastActiveAt + idleMs : AT_ONCE }];
  },
  waitsFor: {
    INPUT: ({ observed, billing, conversation }) =>
      observed && conversation.open && billing.unbilled.length === 0 && "its caller's next request",
  },
  refusesMessage: ({ id, observed }) =>
    observed ? `Task ${id} is the record of an agent that runs elsewhere, which would not get the message.` : undefined,
};

function evolveObserved(task: Task, observation: Observation, event: TaskEvent): Partial<Task> | undefined {
  switch (event.type) {
    case "ModelRequested":
      return { observation: { request: event.revision, reply: null } };
    case "ModelReplied":
      return { observation: { ...observation, reply: event.revision } };
    case "ToolCallsRequested":
      return { model: { ...task.model, steps: event.data.step } };
    case "TaskForked": {
      // The fork runs the model's loop itself, and so needs the limit that its parent's caller did not.
      const limits = { ...task.budget.limits, steps: task.budget.limits.steps ?? event.data.recordedUpTo + FORK_STEPS };
      return { observation: null, hasLoop: true, budget: { ...task.budget, limits } };
    }
    default:
      return undefined;
  }
}

export const endObservation = (): Command => (task, moment) => [
  ...withdrawCalls(task.calls.filter(isOpen))(task, moment),
  ...(task.conversation.open ? [{ type: "ConversationClosed", data: { cause: "idle" }, content: null } as const] : []),
  ...completeTask()(task, moment),
];
