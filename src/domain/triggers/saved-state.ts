import { z } from "zod";
import { type Json, json, toJson } from "../core/json.ts";
import { eventType } from "../log/event-type.ts";
import type { EventOf, TaskEvent } from "../task/all-events.ts";
import { misuse, taskTool } from "../task/builtin.ts";
import type { InnerAct } from "../task/inner-calls.ts";

/** What woke the agent, when no caller did. */
export const originSchema = z.object({
  /** Null for a follow-up. */
  trigger: z.string().nullable(),
  /** The stream whose event asked for the task. */
  stream: z.string(),
  /** The triggers that led to it, its own included. */
  chain: z.array(z.string()),
  /** The tasks whose ends fired it, and whose results it was given. */
  after: z.array(z.string()).optional(),
});
export type Origin = z.infer<typeof originSchema>;

/** Data that comes with the goal. The labels are the runtime's words, and the values are anyone's. */
export const briefingSchema = z.array(z.object({ label: z.string(), value: json }));
export type Briefing = z.infer<typeof briefingSchema>;

export const originEvents = {
  TriggerStateSaved: eventType(z.object({}), z.object({ triggerState: json })),
};

export interface TriggeredTask extends Origin {
  /** The revision whose content holds the state for the trigger's next run. */
  stateRevision: number;
}

export function initialOrigin({ data: { origin } }: EventOf<"TaskStarted">): TriggeredTask | null {
  return origin && { ...origin, stateRevision: 0 };
}

export function evolveOrigin(origin: TriggeredTask | null, event: TaskEvent): TriggeredTask | null {
  return origin && event.type === "TriggerStateSaved" ? { ...origin, stateRevision: event.revision } : origin;
}

const TRIGGER_STATE_MAX_BYTES = 8192;

export const SAVE_TRIGGER_STATE = taskTool(
  "Save a little state for the next run of the trigger that started this task, such as the newest item seen. It replaces the last, unless this task fails.",
  z.strictObject({ state: z.looseObject({}) }),
);

export const saveTriggerState =
  ({ state }: z.infer<typeof SAVE_TRIGGER_STATE.input>): InnerAct =>
  ({ origin }) => {
    if (!origin?.trigger) return { events: [], result: "No trigger started this task, so there is no next run." };
    return {
      events: [{ type: "TriggerStateSaved", data: {}, content: { triggerState: triggerStateOf(state) } }],
      result: "Saved.",
    };
  };

export function triggerStateOf(value: unknown): Json {
  if (Buffer.byteLength(JSON.stringify(value)) <= TRIGGER_STATE_MAX_BYTES) return toJson(value);
  throw misuse(`A trigger's state holds at most ${TRIGGER_STATE_MAX_BYTES} bytes.`);
}
