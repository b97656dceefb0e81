import { z } from "zod";
import { counted } from "../core/text.ts";
import { eventType, noContent } from "../log/event-type.ts";
import { STREAM_PREFIX } from "../log/streams.ts";
import type { TaskEvent } from "../task/events.ts";
import { headSchema, sealSchema } from "./seal.ts";

export const sealEvents = {
  LogSealed: eventType(sealSchema, z.object({ heads: z.array(headSchema) }), {
    says: ({ number }) => `Seal ${number} was signed.`,
    unsearched: true,
  }),
};

export const authorshipEvents = {
  MacsRequired: eventType(z.object({}), noContent, {
    says: () => "From here on, an event verifies only with its MAC.",
  }),
};

/** These events record what callers did outside any task. None holds a caller's text. */
export const trailEvents = {
  DataExported: eventType(
    z.object({
      what: z.string(),
      format: z.string(),
      task: z.string().nullable(),
      subjectRef: z.string().nullable(),
      filteredBy: z.array(z.string()),
      period: z.object({ since: z.string(), until: z.string() }).optional(),
    }),
    noContent,
    { says: ({ what, format }, who) => `${who} made an export: ${what}, as ${format}.` },
  ),
  CommandRefused: eventType(
    z.object({ field: z.string(), code: z.string(), target: z.string().nullable() }),
    noContent,
    { says: ({ field }, who) => `${who} was refused ${field.replace(/^\w+\./, "")}.` },
  ),
  RefusalsOmitted: eventType(z.object({ count: z.int() }), noContent, {
    says: ({ count }) => `${counted(count, "more refusal")} went unrecorded.`,
  }),
  SigningKeyRotated: eventType(z.object({ key: z.string() }), noContent, {
    says: (_, who) => `${who} replaced the signing key.`,
  }),
};

/** The events that record what a model chose, a rule found or a person decided. */
export const DECISION_EVENTS = [
  "ModelReplied",
  "ToolCallsRequested",
  "ToolCallAssessed",
  "ToolCallRejected",
  "ToolCallEdited",
  "ToolCallApproved",
  "ToolCallDenied",
  "ApprovalExpired",
  "ToolCallResolved",
  "BudgetRaised",
  "VerificationPassed",
  "VerificationFailed",
  "TaskCancelled",
] satisfies TaskEvent["type"][];

export { SEALS_STREAM } from "./seal.ts";

/** Only a log that was begun without MACs has this stream. */
export const CUT_OVER_STREAM = `${STREAM_PREFIX}audit-cut-over`;

export const trailStream = (day: string): string => `${STREAM_PREFIX}audit-${day}`;
