import { z } from "zod";
import { counted } from "../core/text.ts";
import { eventType } from "../log/event-type.ts";
import { STREAM_PREFIX } from "../log/streams.ts";

export const VERIFICATIONS_STREAM = `${STREAM_PREFIX}audit-verifications`;

const refSchema = z.object({ stream: z.string(), revision: z.int() });

/** Where the next scheduled verification goes on. */
const progressSchema = z.object({
  /** The log whose positions these are. In another, all is new. */
  logId: z.string(),
  /** What lies after this position is new. */
  checkedTo: z.string(),
  /** About how many events lie before it. */
  checkedEvents: z.int(),
  /** The position and the segment after which the rotation goes on. */
  rotatedTo: z.string(),
  rotatedToSegment: z.string(),
  /** Where this turn of the rotation ends. It is fixed when the turn begins, so that a growing log cannot outrun it. */
  turnEnd: z.string(),
  /** The events and segments whose check failed. Every run checks them again, so a failure stays until it is mended. */
  failedEvents: z.array(refSchema),
  failedSegments: z.array(z.string()),
});
export type Progress = z.infer<typeof progressSchema>;

const resultSchema = z.object({
  ok: z.boolean(),
  startedAt: z.string(),
  /** When the first of an unbroken series of failed runs began. */
  failingSince: z.string().nullable(),
  newEvents: z.int(),
  oldEvents: z.int(),
  segments: z.int(),
  problemCount: z.int(),
});
export type VerificationResult = z.infer<typeof resultSchema>;

export const verificationEvents = {
  LogVerified: eventType(
    resultSchema,
    z.object({
      problems: z.array(z.object({ stream: z.string().nullable(), revision: z.int().nullable(), message: z.string() })),
      progress: progressSchema,
    }),
    {
      says: ({ ok, problemCount, newEvents, oldEvents }) =>
        `A scheduled verification of ${counted(newEvents + oldEvents, "event")} found ${ok ? "no problem" : counted(problemCount, "problem")}.`,
      unsearched: true,
    },
  ),
};
