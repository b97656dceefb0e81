import { z } from "zod";
import { badInput } from "../core/errors.ts";
import { type Json, json, toJson } from "../core/json.ts";
import { eventType } from "../log/event-type.ts";
import { taskTool } from "../task/builtin.ts";
import type { InlineCall } from "../task/inline-calls.ts";

export const savedStateEvents = {
  TriggerStateSaved: eventType(z.object({}), z.object({ triggerState: json }), {
    says: () => "The task saved its trigger's state.",
    minor: true,
  }),
};

const TRIGGER_STATE_MAX_BYTES = 8192;

export function triggerStateOf(value: unknown): Json {
  if (Buffer.byteLength(JSON.stringify(value)) <= TRIGGER_STATE_MAX_BYTES) return toJson(value);
  throw badInput(`A trigger's state holds at most ${TRIGGER_STATE_MAX_BYTES} bytes.`);
}

export const SAVE_TRIGGER_STATE = taskTool(
  "Save a little state for the next run of the trigger that started this task, such as the newest item seen. It replaces the last, unless this task fails.",
  z.strictObject({ state: z.looseObject({}) }),
);

export const saveTriggerState =
  ({ state }: z.infer<typeof SAVE_TRIGGER_STATE.input>): InlineCall =>
  ({ origin }) => {
    if (!origin?.trigger) return { events: [], result: "No trigger started this task, so there is no next run." };
    return {
      events: [{ type: "TriggerStateSaved", data: {}, content: { triggerState: triggerStateOf(state) } }],
      result: "Saved.",
    };
  };
