import { type Json, json } from "../core/json.ts";
import type { FieldsOf } from "../log/event-type.ts";
import type { Feature } from "../task/feature.ts";
import { deliveryEvents } from "./delivery.ts";
import { triggerEvents } from "./events.ts";
import { savedStateEvents } from "./saved-state.ts";

const startContent = { triggerState: json.optional() };
type SavedStateEvents = typeof savedStateEvents;

declare module "../task/events.ts" {
  interface TaskEventTypes extends SavedStateEvents {}
  interface StartContent extends FieldsOf<typeof startContent> {}
}
declare module "../task/task.ts" {
  interface Task {
    /** The revision whose content holds the state for its trigger's next run. */
    triggerStateRevision: number;
  }
}
declare module "../agent/start.ts" {
  interface AgentStart {
    triggerState?: Json;
  }
}

export const triggersFeature: Feature = {
  events: { ...triggerEvents, ...deliveryEvents },
  taskEvents: savedStateEvents,
  addsFields: { TaskStarted: { content: startContent } },
  startFields: (_agent, { triggerState = null }) => (triggerState === null ? {} : { content: { triggerState } }),
  initialState: () => ({ triggerStateRevision: 0 }),
  evolve: (_task, { type, revision }) =>
    type === "TriggerStateSaved" ? { triggerStateRevision: revision } : undefined,
};
