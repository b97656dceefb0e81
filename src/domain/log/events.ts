import { z } from "zod";
import { eventType } from "./event-type.ts";

/** The events that the envelope itself depends on. */
export const logEvents = {
  BlobChunkStored: eventType(z.object({ bytes: z.int() }), z.instanceof(Buffer)),
};
