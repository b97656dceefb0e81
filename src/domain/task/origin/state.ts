import type { EventOf, TaskEvent } from "../events.ts";
import type { Origin } from "./events.ts";

export interface Awakening extends Origin {
  /** The revision whose content holds the state for the trigger's next run. */
  stateRevision: number;
}

export function initialOrigin({ data: { origin } }: EventOf<"TaskStarted">): Awakening | null {
  return origin && { ...origin, stateRevision: 0 };
}

export function evolveOrigin(origin: Awakening | null, event: TaskEvent): Awakening | null {
  return origin && event.type === "TriggerStateSaved" ? { ...origin, stateRevision: event.revision } : origin;
}
