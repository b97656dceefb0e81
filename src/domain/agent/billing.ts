import type { Instant } from "../core/time.ts";
import type { TaskEvent } from "../task/all-events.ts";
import { AT_ONCE, type Entry } from "../task/policy.ts";
import type { Task } from "../task/task.ts";
import { promptUsage, type ReplyUsage } from "./usage.ts";

/** A model request whose cost is not in the log yet. */
export interface Unbooked {
  request: number;
  model: string;
  estimate: ReplyUsage;
  /** When the estimate is booked. Null while the answer is waited for. */
  dueAt: Instant | null;
}

/** The worker of a cancelled task knows better than the estimate what its request cost, and has this long to say. */
const LAST_WORD_MS = 3000;

export function evolveUnbooked(unbooked: Unbooked | null, event: TaskEvent): Unbooked | null {
  switch (event.type) {
    case "ModelRequested":
    case "SummaryRequested": {
      const { model, bytes, promptUsd } = event.data;
      if (promptUsd === undefined) return null;
      return { request: event.revision, model, estimate: promptUsage(bytes, promptUsd), dueAt: null };
    }
    case "ModelReplied":
    case "SummaryWritten":
    case "ModelFailed":
    case "ModelAbandoned":
      return null;
    case "TaskClaimed":
    case "TaskReleased":
      return unbooked && { ...unbooked, dueAt: unbooked.dueAt ?? AT_ONCE };
    case "TaskCancelled":
      return unbooked && { ...unbooked, dueAt: unbooked.dueAt ?? event.at + LAST_WORD_MS };
    default:
      return unbooked;
  }
}

export function bookingAgenda({ budget: { unbooked } }: Task): Entry[] {
  return unbooked && unbooked.dueAt !== null ? [{ kind: "bookAbandoned", unbooked, at: unbooked.dueAt }] : [];
}
