import { isWorkerActor } from "../core/actor.ts";
import type { EventTraits } from "../log/event-type.ts";
import { type Call, isCallEvent, isOpen } from "../task/calls.ts";
import { checkpointAt } from "../task/checkpoints.ts";
import type { TaskEvent } from "../task/events.ts";

/**
 * Finds the revision that a retry goes on from, by a fold of the events before the failure. It is as late as can be, so
 * that nothing which succeeded is done again, but before whatever would only make the retry fail in the same way.
 */
export interface RetryPoint {
  /** The latest revision that is worth going on from. */
  latest: number;
  /** Set while the latest events are failures: the revision to go on from if nothing better follows them. */
  beforeFailure: number | null;
}

export const AT_START: RetryPoint = { latest: 0, beforeFailure: null };

export const revisionOf = ({ latest, beforeFailure }: RetryPoint): number => beforeFailure ?? latest;

/** `calls` are the task's calls after the event. */
type Evolve = (point: RetryPoint, event: TaskEvent, calls: readonly Call[], traits: EventTraits) => RetryPoint;

/** The call that this event ends, if any. */
function endedBy(event: TaskEvent, calls: readonly Call[]): Call | undefined {
  const call = isCallEvent(event) ? calls.find(({ id }) => id === event.data.call) : undefined;
  return call && !isOpen(call) && call.outcomeRevision === event.revision ? call : undefined;
}

/** An agent goes on from its last checkpoint, successful call or outside event, before the reply that failed it. */
export const evolveForAgent: Evolve = (point, event, calls, traits) => {
  if (event.type === "ModelReplied")
    return { ...point, beforeFailure: event.data.tools.length === 0 ? point.latest : null };
  const isKept = !isWorkerActor(event.actor) || endedBy(event, calls)?.status === "SUCCEEDED";
  const revision = isKept ? event.revision : checkpointAt(event, calls, traits)?.revision;
  // The reply before one of these is over and done with.
  const isAfresh = event.type === "StageStarted" || event.type === "MessageReceived" || event.type === "TaskForked";
  return { latest: Math.max(point.latest, revision ?? 0), beforeFailure: isAfresh ? null : point.beforeFailure };
};

const GOES_ON = new Set<TaskEvent["type"]>(["ToolCallsRequested", "ModelRequested", "WorkflowContinued", "TaskForked"]);

/** A workflow keeps every outcome but the failures after which its code did nothing more. */
export const evolveForWorkflow: Evolve = (point, event, calls) => {
  // A person's refusal is a decision, and no fault that another try should get round.
  if (event.type === "ToolCallDenied") return { latest: event.revision, beforeFailure: null };
  const ended = endedBy(event, calls);
  const hasFailed =
    event.type === "StepRecorded"
      ? !event.data.succeeded
      : (event.type === "ModelFailed" && !event.data.retry) || (ended !== undefined && ended.status !== "SUCCEEDED");
  if (hasFailed) return { latest: event.revision, beforeFailure: point.beforeFailure ?? point.latest };
  const goesOn = event.type === "StepRecorded" || GOES_ON.has(event.type);
  return { latest: event.revision, beforeFailure: goesOn ? null : point.beforeFailure };
};
