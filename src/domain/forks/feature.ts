import { z } from "zod";
import { eventType, noContent } from "../log/event-type.ts";
import type { Feature } from "../task/feature.ts";
import { AT_ONCE } from "../task/policy.ts";

const forkEvents = {
  /** The parent's recording has no more messages to replay. */
  RecordingEnded: eventType(z.object({}), noContent, { says: () => "The parent's recording ended here.", minor: true }),
  /** Logged in the task that was rolled back, once its fork exists. */
  RollbackForked: eventType(z.object({ fork: z.string() }), noContent, {
    says: () => "The task was rolled back, and goes on as a fork.",
  }),
};
type ForkEvents = typeof forkEvents;

declare module "../task/events.ts" {
  interface TaskEventTypes extends ForkEvents {}
}
declare module "../task/task.ts" {
  interface Task {
    /** How many steps a fork began with. */
    inheritedSteps: number;
    /** Whether the parent's recording may have more messages to replay. */
    followsRecording: boolean;
  }
}
declare module "../task/policy.ts" {
  interface Actions {
    feed: object;
    forkRollback: object;
  }
}

export const forksFeature: Feature = {
  taskEvents: forkEvents,
  initialState: () => ({ inheritedSteps: 0, followsRecording: false }),

  evolve({ model, undo }, event) {
    switch (event.type) {
      case "TaskForked":
        return { inheritedSteps: model.steps, followsRecording: event.data.tools !== "LIVE" };
      case "RecordingEnded":
        return { followsRecording: false };
      case "RollbackForked":
        return { undo: { ...undo, rollback: undo.rollback && { ...undo.rollback, forked: true } } };
      default:
        return undefined;
    }
  },

  duties: ({ undo }) =>
    !undo.active && undo.rollback?.forked === false ? [{ kind: "forkRollback", at: AT_ONCE }] : [],

  /** A dry run does not end while its parent's user had more to say. */
  amendSchedule: ({ followsRecording }, actions) =>
    followsRecording && actions.some(({ kind }) => kind === "finish" || kind === "closeIdle")
      ? [{ kind: "feed", at: AT_ONCE }]
      : actions,
};
