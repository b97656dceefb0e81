import { z } from "zod";
import { type JsonObject, jsonObject } from "../core/json.ts";
import { truncate } from "../core/text.ts";
import { backoffMs, type Instant } from "../core/time.ts";
import { DAY_MS } from "../core/zone.ts";
import { type EventIn, eventType, explanation, type NewEvent, noContent } from "../log/event-type.ts";
import { type Owned, ownedSchema } from "../log/owner.ts";
import { STREAM_PREFIX } from "../log/streams.ts";

export const NOTICE_TOPICS = ["attention", "ended", "paused", "cap", "audit"] as const;

/** Something that people should be told. Only `text` holds words from users, models or tools. */
export interface Notice extends Owned {
  topic: (typeof NOTICE_TOPICS)[number];
  type: string;
  /** Notices with the same key are sent once. */
  key: string;
  summary: string;
  details: { agent: string | null } & JsonObject;
  text: string | null;
}

export const notificationEvents = {
  NotificationQueued: eventType(
    z.object({
      channel: z.string(),
      type: z.string(),
      summary: z.string(),
      details: jsonObject,
      ...ownedSchema.shape,
    }),
    z.object({ text: z.string() }).nullable(),
    { says: ({ channel }) => `A notification was queued for ${channel}.` },
  ),
  NotificationDelivered: eventType(z.object({ attempt: z.int() }), noContent, {
    says: () => "The notification was delivered.",
  }),
  /** `retryAt` is null if the notification is abandoned. */
  NotificationFailed: eventType(z.object({ attempt: z.int(), retryAt: z.number().nullable() }), explanation, {
    says: ({ retryAt }) =>
      `The notification could not be delivered, and ${retryAt === null ? "was given up" : "is tried again"}.`,
  }),
};
type NotificationEvent = EventIn<typeof notificationEvents>;

export const NOTIFICATION_STATUSES = ["PENDING", "DELIVERED", "ABANDONED"] as const;

export type Notification = Extract<NotificationEvent, { type: "NotificationQueued" }>["data"] & {
  text: string | null;
  queuedAt: Instant;
  status: (typeof NOTIFICATION_STATUSES)[number];
  attempts: number;
  dueAt: Instant | null;
  error: string | null;
};

export function statusAfter(event: NotificationEvent): Pick<Notification, "status" | "dueAt"> {
  if (event.type === "NotificationDelivered") return { status: "DELIVERED", dueAt: null };
  const dueAt = event.type === "NotificationQueued" ? event.at : event.data.retryAt;
  return { status: dueAt === null ? "ABANDONED" : "PENDING", dueAt };
}

export function evolveNotification(before: Notification | undefined, event: NotificationEvent): Notification {
  if (event.type === "NotificationQueued") {
    return {
      ...event.data,
      ...statusAfter(event),
      text: event.content?.text ?? null,
      queuedAt: event.at,
      attempts: 0,
      error: null,
    };
  }
  if (!before) throw new Error(`A notification's stream cannot begin with ${event.type}.`);
  return { ...before, ...statusAfter(event), attempts: event.data.attempt, error: event.content?.message ?? null };
}

const GIVE_UP_AFTER_MS = 3 * DAY_MS;

export function recordAttempt(
  { status, attempts, queuedAt }: Notification,
  failure: string | undefined,
  now: Instant,
): NewEvent<typeof notificationEvents>[] {
  if (status === "DELIVERED") return [];
  const attempt = attempts + 1;
  if (failure === undefined) return [{ type: "NotificationDelivered", data: { attempt }, content: null }];
  const retryAt = now - queuedAt < GIVE_UP_AFTER_MS ? now + backoffMs(attempts, 1000, 3_600_000) : null;
  return [{ type: "NotificationFailed", data: { attempt, retryAt }, content: { message: truncate(failure, 500) } }];
}

export const notificationStream = (id: string): string => `${STREAM_PREFIX}notification-${id}`;
