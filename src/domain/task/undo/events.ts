import { z } from "zod";
import { eventType, noContent } from "../../log/event-type.ts";

export const undoEvents = {
  /** A rollback undoes only what came after its revision, and then creates that fork. */
  CompensationRequested: eventType(
    z.object({ rollback: z.object({ revision: z.int(), fork: z.string() }).optional() }),
    noContent,
  ),
  /** Every call that could be tried has been. `gaveUp`: undoing kept stopping its workers. */
  CompensationFinished: eventType(z.object({ gaveUp: z.boolean() }), noContent),
};
