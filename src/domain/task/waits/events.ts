import { z } from "zod";
import { json } from "../../json.ts";
import { eventType } from "../../log/event-type.ts";

export const waitEvents = {
  /** `signal` is derived from the signal's name, and the text is that name or the question. */
  WaitBegan: eventType(
    z.object({
      call: z.string(),
      reason: z.enum(["INPUT", "TIMER", "SIGNAL", "CHILDREN"]),
      until: z.number().nullable(),
      signal: z.string().nullable(),
    }),
    z.object({ text: z.string() }).nullable(),
  ),
  SignalReceived: eventType(
    z.object({ signal: z.string(), key: z.string().nullable() }),
    z.object({ name: z.string(), payload: json }),
  ),
};
