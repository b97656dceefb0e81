import { z } from "zod";
import { jsonObject } from "../../json.ts";
import { eventType } from "../../log/event-type.ts";
import { promptUsd, requestContentSchema, usageSchema } from "../model/events.ts";

export const contextEvents = {
  /** The tools whose deployed input is not that of the task's agent version. Requests show these from here on. */
  ToolsUpdated: eventType(
    z.object({ agentVersion: z.string() }),
    z.object({ tools: z.array(z.object({ name: z.string(), description: z.string(), parameters: jsonObject })) }),
  ),
  /** The intent to have the previous request's messages summarised, up to the index `upTo`. */
  SummaryRequested: eventType(
    z.object({ model: z.string(), attempt: z.int(), upTo: z.int(), bytes: z.int(), promptUsd }),
    requestContentSchema,
  ),
  SummaryWritten: eventType(
    z.object({ request: z.int(), model: z.string(), usage: usageSchema }),
    z.object({ text: z.string() }),
  ),
};
