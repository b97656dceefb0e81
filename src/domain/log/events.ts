import { z } from "zod";
import { eventType, noContent } from "./event-type.ts";

/** The events that are about the log itself. */
export const logEvents = {
  BlobChunkStored: eventType(z.object({ bytes: z.int() }), z.instanceof(Buffer), {
    says: () => "A part of a large content was stored.",
    unsearched: true,
  }),
  /** What came after the events before it may have been lost. */
  LogRestored: eventType(z.object({}), noContent, { says: () => "The log was restored from a backup." }),
};
