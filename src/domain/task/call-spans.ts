import type { Instant } from "../core/time.ts";
import type { Call, CallStatus } from "./calls.ts";
import type { EventOf, TaskEvent } from "./events.ts";

export type Activity = "MODEL" | "TOOL" | "PERSON" | "CHILD" | "WAIT";

/** A stretch of time, and what it was spent on. `until` is null while it lasts. */
export interface Span {
  activity: Activity;
  from: Instant;
  until: Instant | null;
}

const BY_STATUS: Partial<Record<CallStatus, Activity>> = {
  RUNNING: "TOOL",
  AWAITING_APPROVAL: "PERSON",
  IN_DOUBT: "PERSON",
};
const BY_WAIT: Record<EventOf<"WaitBegan">["data"]["reason"], Activity> = {
  INPUT: "PERSON",
  CHILDREN: "CHILD",
  TIMER: "WAIT",
  SIGNAL: "WAIT",
};

/** A call's spans after an event that changed it, or that began its wait. */
export function evolveSpans(spans: readonly Span[], call: Call, event: TaskEvent): readonly Span[] {
  const idle = call.retryAt === null ? undefined : "WAIT";
  const activity = event.type === "WaitBegan" ? BY_WAIT[event.data.reason] : (BY_STATUS[call.status] ?? idle);
  const open = spans.find(({ until }) => until === null);
  if (open?.activity === activity) return spans;
  // A tool that only waits starts in the same append as its wait, and has run for no time.
  const before = event.type === "WaitBegan" ? spans.filter((span) => span !== open) : spans;
  const closed = before.map((span) => (span === open ? { ...span, until: event.at } : span));
  return activity ? [...closed, { activity, from: event.at, until: null }] : closed;
}
