import { z } from "zod";
import { eventType, noContent } from "./event-type.ts";

/** The events that the envelope itself depends on. */
export const logEvents = {
  BlobChunkStored: eventType(z.object({ bytes: z.int() }), z.instanceof(Buffer)),
  /** In the subject's stream. It is the only thing that excuses a missing key. */
  SubjectErased: eventType(z.object({}), noContent),
};
