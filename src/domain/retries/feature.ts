import { z } from "zod";
import { eventType, type FieldsOf, noContent } from "../log/event-type.ts";
import type { Feature } from "../task/feature.ts";
import { AT_ONCE } from "../task/policy.ts";
import type { Task } from "../task/task.ts";

/** A retry is a live fork of a failed task. The task logs the intent, so it is retried once, and also after a crash. */

const retrySchema = z.object({
  fork: z.string(),
  /** The last revision that the fork shares. */
  revision: z.int(),
});
export type Retry = z.infer<typeof retrySchema>;

const retryEvents = {
  RetryRequested: eventType(retrySchema, noContent, {
    says: ({ revision }, who) => `${who} asked for the task to be retried from revision ${revision}.`,
    logLevel: "info",
  }),
  RetryForked: eventType(z.object({ fork: z.string() }), noContent, {
    says: () => "The task goes on as a fork.",
    minor: true,
  }),
};
type RetryEvents = typeof retryEvents;

const forkData = { retry: z.literal(true).optional() };

declare module "../task/events.ts" {
  interface TaskEventTypes extends RetryEvents {}
  interface ForkData extends FieldsOf<typeof forkData> {}
}
declare module "../task/task.ts" {
  interface Task {
    retry: (Retry & { forked: boolean }) | null;
  }
}
declare module "../task/policy.ts" {
  interface Actions {
    forkRetry: object;
  }
}

export const retriesFeature: Feature = {
  taskEvents: retryEvents,
  addsFields: { TaskForked: { data: forkData } },
  initialState: () => ({ retry: null }),

  evolve(task, event) {
    switch (event.type) {
      case "RetryRequested":
        return { retry: { ...event.data, forked: false } };
      case "RetryForked":
        return { retry: task.retry && { ...task.retry, forked: true } };
      case "TaskForked":
        return event.data.retry && withFreshAttempts(task);
      default:
        return undefined;
    }
  },

  duties: ({ retry }) => (retry?.forked === false ? [{ kind: "forkRetry", at: AT_ONCE }] : []),
};

/** A retry that began with its stage's steps or its answers used up would fail again at once. */
function withFreshAttempts({ stages, verification }: Task): Partial<Task> {
  return {
    stages: stages.current ? { ...stages, current: { ...stages.current, stepsTaken: 0 } } : stages,
    verification: { ...verification, failures: 0 },
  };
}
