import type { TaskEvent } from "./all-events.ts";
import { type Call, isCallEvent } from "./calls.ts";

export interface Checkpoint {
  revision: number;
  label: string;
}

/** The revision worth returning to that this event marks, if any. `calls` are the task's calls after it. */
export function checkpointAt(event: TaskEvent, calls: readonly Call[]): Checkpoint | undefined {
  const { revision } = event;
  if (event.type === "TaskStarted") return { revision, label: "Started" };
  if (event.type === "ModelReplied" && event.data.tools.length === 0 && !event.data.nonAnswer)
    return { revision, label: "Replied" };
  if (event.type === "PlanUpdated" && event.data.done > 0) return { revision, label: "Plan step done" };
  if (event.type === "StageStarted") return { revision: revision - 1, label: `Before stage ${event.data.stage}` };
  if (event.type === "VerificationPassed") return { revision, label: "Verification passed" };
  const call = isCallEvent(event) ? calls.find(({ id }) => id === event.data.call) : undefined;
  if (!call || call.undoes !== null) return undefined;
  if (event.type === "ToolCallAssessed" && call.status === "AWAITING_APPROVAL") {
    return { revision, label: `Before approval of ${call.tool}` };
  }
  if (event.type === "ToolCallStarted" && call.effect === "irreversible") {
    return { revision: revision - 1, label: `Before ${call.tool}` };
  }
  const changedTheWorld = call.status === "SUCCEEDED" && call.effect !== "read" && call.outcomeRevision === revision;
  return changedTheWorld ? { revision, label: `After ${call.tool}` } : undefined;
}
