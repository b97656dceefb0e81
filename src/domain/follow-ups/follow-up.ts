import { z } from "zod";
import { notFound, PerdureError } from "../core/errors.ts";
import { type Json, json } from "../core/json.ts";
import type { Instant } from "../core/time.ts";
import { type EventIn, eventType, type NewEvent, noContent } from "../log/event-type.ts";
import { ownedSchema } from "../log/owner.ts";
import { STREAM_PREFIX } from "../log/streams.ts";
import { type Ending, PRIORITIES } from "../task/events.ts";

/** A follow-up is something that an agent has undertaken to come back to later. */

export const FOLLOW_UP_STATUSES = ["OPEN", "WORKING", "DONE", "FAILED", "CANCELLED"] as const;
export type FollowUpStatus = (typeof FOLLOW_UP_STATUSES)[number];

const timing = z.object({ priority: z.enum(PRIORITIES), dueAt: z.number().nullable() });

export const followUpEvents = {
  /** `context` is copied from the task that added the follow-up, for the task that it will start. */
  FollowUpAdded: eventType(
    timing.extend({
      agent: z.string(),
      ...ownedSchema.shape,
      addedBy: z.string(),
      startedBy: z.string(),
      chain: z.array(z.string()),
    }),
    z.object({ text: z.string(), context: json }),
    { says: ({ agent }) => `The agent ${agent} added a follow-up.` },
  ),
  FollowUpRescheduled: eventType(timing, noContent, { says: () => "The follow-up was rescheduled." }),
  /** The intent to create the task. */
  FollowUpCameDue: eventType(z.object({ task: z.string(), agentVersion: z.string() }), noContent, {
    says: () => "The follow-up came due.",
  }),
  FollowUpClosed: eventType(z.object({ status: z.enum(["DONE", "FAILED", "CANCELLED"]) }), noContent, {
    says: ({ status }) =>
      `The follow-up ${{ DONE: "was done", FAILED: "failed", CANCELLED: "was cancelled" }[status]}.`,
  }),
};
export type NewFollowUpEvent = NewEvent<typeof followUpEvents>;
type FollowUpEvent = EventIn<typeof followUpEvents>;

export type FollowUp = Extract<FollowUpEvent, { type: "FollowUpAdded" }>["data"] & {
  text: string | null;
  context: Json;
  status: FollowUpStatus;
  addedAt: Instant;
  run: { task: string; agentVersion: string } | null;
};

export function evolveFollowUp(item: FollowUp | undefined, event: FollowUpEvent): FollowUp {
  if (event.type === "FollowUpAdded") {
    return { text: null, context: null, ...event.data, ...event.content, status: "OPEN", addedAt: event.at, run: null };
  }
  if (!item) throw new Error(`A follow-up's stream cannot begin with ${event.type}.`);
  return event.type === "FollowUpCameDue"
    ? { ...item, status: "WORKING", run: event.data }
    : { ...item, ...event.data };
}

export function changeFollowUp(item: FollowUp, change: Partial<z.infer<typeof timing>> | "cancel"): NewFollowUpEvent[] {
  if (change === "cancel" && item.status === "CANCELLED") return [];
  if (item.status !== "OPEN")
    throw new PerdureError("CONFLICT", `The follow-up is ${item.status}, and can no longer be changed.`);
  if (change === "cancel") return [{ type: "FollowUpClosed", data: { status: "CANCELLED" }, content: null }];
  const data = { priority: change.priority ?? item.priority, dueAt: change.dueAt ?? item.dueAt };
  return [{ type: "FollowUpRescheduled", data, content: null }];
}

/** A follow-up takes its status from how its task ended. Nobody can mark it as done by hand. */
export function settleFollowUp({ status }: FollowUp, ending: Ending | null): NewFollowUpEvent[] {
  if (status !== "WORKING" || ending === null) return [];
  return [{ type: "FollowUpClosed", data: { status: ending === "COMPLETED" ? "DONE" : ending }, content: null }];
}

export const noSuchFollowUp = (id: string): PerdureError => notFound("follow-up", id);

export const followUpStream = (id: string): string => `${STREAM_PREFIX}followup-${id}`;
