import type { EventTraits } from "../log/event-type.ts";
import { type Call, isCallEvent } from "./calls.ts";
import type { TaskEvent } from "./events.ts";

export interface Checkpoint {
  revision: number;
  label: string;
}

/** The revision worth returning to that this event marks, if any. `calls` are the task's calls after it. */
export function checkpointAt(event: TaskEvent, calls: readonly Call[], traits: EventTraits): Checkpoint | undefined {
  const { revision } = event;
  const marked = traits.checkpoint?.(event.data);
  if (marked) return { revision: marked.before ? revision - 1 : revision, label: marked.label };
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
