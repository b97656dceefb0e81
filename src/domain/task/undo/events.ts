import { z } from "zod";
import { eventType, noContent } from "../../log/event-type.ts";

export const undoEvents = {
  CompensationRequested: eventType(z.object({}), noContent),
  /** Every call that could be tried has been. `gaveUp`: undoing kept stopping its workers. */
  CompensationFinished: eventType(z.object({ gaveUp: z.boolean() }), noContent),
};
