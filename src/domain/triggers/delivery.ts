import { z } from "zod";
import type { Briefing } from "../agent/briefing.ts";
import type { Json } from "../core/json.ts";
import { isJsonObject, type JsonObject, json } from "../core/json.ts";
import type { Instant } from "../core/time.ts";
import { type EventIn, eventType, type NewEvent, noContent } from "../log/event-type.ts";
import { ownedSchema } from "../log/owner.ts";
import { PRIORITIES } from "../task/events.ts";
import type { TriggerRules } from "./events.ts";

/** A delivery is input that reached a trigger from outside. Each has its own stream, so no id is used twice. */

const ROUTES = {
  started: "started a task",
  gathered: "shared a run with others",
  messaged: "went to an open conversation",
  signalled: "went to a task as a signal",
};
const DROPS = {
  loop: "the triggers would start each other in a loop",
  ended: "its task had ended",
  erased: "its text had been erased",
  removed: "the trigger had been removed",
};

export const deliveryEvents = {
  DeliveryReceived: eventType(
    z.object({
      reason: z.enum(["webhook", "manual", "task"]),
      ...ownedSchema.shape,
      priority: z.enum(PRIORITIES),
      /** Whether it waits to share a run with others. */
      gathered: z.boolean(),
      /** A digest of the sender's key for the conversation. */
      thread: z.string().nullable(),
      /** The task that it is a signal for. */
      target: z.string().nullable(),
      /** The triggers that led to it. */
      chain: z.array(z.string()),
    }),
    z.object({
      payload: json,
      signal: z.string().nullable(),
      /** What the sender says has happened, when that came beside the payload. */
      event: z.string().optional(),
    }),
    {
      says: ({ reason }, who) =>
        ({
          webhook: "A webhook arrived.",
          manual: `${who} asked for a run.`,
          task: "A task that the trigger follows ended.",
        })[reason],
    },
  ),
  DeliveryRouted: eventType(
    z.object({ reason: z.enum(["started", "gathered", "messaged", "signalled"]), task: z.string() }),
    noContent,
    { says: ({ reason }) => `The delivery ${ROUTES[reason]}.` },
  ),
  DeliveryDropped: eventType(z.object({ reason: z.enum(["loop", "ended", "erased", "removed"]) }), noContent, {
    says: ({ reason }) => `The delivery was dropped, because ${DROPS[reason]}.`,
  }),
};
export type NewDeliveryEvent = NewEvent<typeof deliveryEvents>;
type DeliveryEvent = EventIn<typeof deliveryEvents>;
export type DeliveryReceived = Extract<DeliveryEvent, { type: "DeliveryReceived" }>;

export interface Delivery {
  received: DeliveryReceived;
  pending: boolean;
  task: string | null;
}

export function evolveDelivery(delivery: Delivery | undefined, event: DeliveryEvent): Delivery {
  if (event.type === "DeliveryReceived") return { received: event, pending: true, task: null };
  if (!delivery) throw new Error(`A delivery's stream cannot begin with ${event.type}.`);
  return { ...delivery, pending: false, task: event.type === "DeliveryRouted" ? event.data.task : null };
}

export function isBatched(
  { batch }: TriggerRules,
  { reason, priority }: Pick<DeliveryReceived["data"], "reason" | "priority">,
): boolean {
  return batch !== null && reason !== "manual" && (priority === "LOW" || priority === "NORMAL");
}

export interface WaitingDelivery
  extends Pick<DeliveryReceived["data"], "reason" | "priority" | "subjectRef" | "gathered"> {
  id: string;
  at: Instant;
}

const COALESCED_MAX = 100;

/** The deliveries for the next run, if one is due. They all have the same subject. `waiting` is oldest first. */
export function readyBatch(
  rules: TriggerRules,
  waiting: readonly WaitingDelivery[],
  now: Instant,
): WaitingDelivery[] | undefined {
  const groups = new Map<string | null, WaitingDelivery[]>();
  for (const delivery of waiting)
    groups.set(delivery.subjectRef, [...(groups.get(delivery.subjectRef) ?? []), delivery]);
  const { count = COALESCED_MAX, windowMs = 0 } = rules.batch ?? {};
  const isDue = (delivery: WaitingDelivery) => !isBatched(rules, delivery) || now >= delivery.at + windowMs;
  return [...groups.values()].find((group) => group.length >= count || group.some(isDue))?.slice(0, count);
}

const LABELS = {
  webhook: "A webhook delivered this",
  manual: "The trigger was fired with this",
  task: "Another task has ended",
};

export function briefingOf(deliveries: readonly Delivery[]): Briefing {
  return deliveries.flatMap(({ received: { data, content } }) => [
    ...(content && content.payload !== null ? [{ label: LABELS[data.reason], value: content.payload }] : []),
    ...(content?.event ? [{ label: EVENT_LABEL, value: content.event }] : []),
  ]);
}

const EVENT_LABEL = "The sender named this as the event of that delivery";

/** What a run was started for, as one value. Several deliveries make a list, and so do all of a trigger that batches. */
export function payloadOf(briefing: Briefing, isBatched: boolean): Json | undefined {
  const values = briefing.filter(({ label }) => label !== EVENT_LABEL).map(({ value }) => value);
  return isBatched || values.length > 1 ? values : values[0];
}

/** Renders a delivery as a message to a conversation that is already open. */
export function textOfDelivery({ received: { content } }: Delivery): string {
  return JSON.stringify(content?.event ? { event: content.event, payload: content.payload } : content?.payload);
}

/** The ended task that this part of a briefing reports on, if it is such a part. */
export function endedTaskIn({ label, value }: Briefing[number]): (JsonObject & { taskId: string }) | undefined {
  const isEnding = label === LABELS.task && isJsonObject(value) && typeof value.taskId === "string";
  return isEnding ? { ...value, taskId: String(value.taskId) } : undefined;
}
