import { z } from "zod";
import { eventType } from "../../log/event-type.ts";
import { requestContentSchema, usageSchema } from "../model/events.ts";

export const contextEvents = {
  /** The intent to have the previous request's messages summarised, up to the index `upTo`. */
  SummaryRequested: eventType(
    z.object({ model: z.string(), attempt: z.int(), upTo: z.int(), bytes: z.int() }),
    requestContentSchema,
  ),
  SummaryWritten: eventType(
    z.object({ request: z.int(), model: z.string(), usage: usageSchema }),
    z.object({ text: z.string() }),
  ),
};
