import { z } from "zod";
import { eventType, noContent } from "../../log/event-type.ts";

export const WAIT_REASONS = ["APPROVAL", "INPUT", "RESOLUTION", "BUDGET", "TIMER", "SIGNAL", "CHILDREN"] as const;
export type WaitReason = (typeof WAIT_REASONS)[number];

export const claimEvents = {
  TaskClaimed: eventType(z.object({ worker: z.string() }), noContent),
  TaskReleased: eventType(z.object({ waitingFor: z.array(z.enum(WAIT_REASONS)) }), noContent),
};
