import { namesIn } from "../../domain/log/streams.ts";
import { notificationEvents, notificationStream, statusAfter } from "../../domain/notifications/notification.ts";
import { eventsAmong, mergedRows, namedBy, type Projection, tenantIndex } from "../engine/projection.ts";

export const notificationsProjection: Projection = {
  name: "notifications",
  group: "general",
  version: 3,
  columns: {
    id: "text",
    place: 'text collate "C"',
    channel: "text",
    status: "text not null",
    due_at_ms: "bigint",
    summary: "jsonb",
  },
  fixed: ["place", "channel", "summary"],
  streamOf: `'${notificationStream("")}' || id`,
  ofStreams: namedBy("id", notificationStream("")),
  indexes: ["(place)", tenantIndex("place"), "(status, place)", "(due_at_ms) where due_at_ms is not null"],
  apply: (_changes, others) => ({
    upsert: mergedRows(
      eventsAmong(notificationEvents, others).map((event) => {
        const [id] = namesIn(event.stream);
        const { status, dueAt } = statusAfter(event);
        const first = event.type === "NotificationQueued" && {
          place: event.position,
          channel: event.data.channel,
          summary: id,
        };
        return { id, status, due_at_ms: dueAt, ...first };
      }),
    ),
  }),
};
