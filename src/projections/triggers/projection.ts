import { namesIn } from "../../domain/log/streams.ts";
import { deliveryEvents, type WaitingDelivery } from "../../domain/triggers/delivery.ts";
import { triggerEvents } from "../../domain/triggers/events.ts";
import { eventsAmong, mergedRows, type Projection, tenantIndex } from "../engine/projection.ts";

/** One row for each trigger. */
export const triggersProjection: Projection = {
  name: "triggers",
  group: "general",
  version: 2,
  columns: { stream: "text", name: "text", revision: "int", kind: "text", removed: "boolean" },
  fixed: [],
  partial: true,
  streamOf: "stream",
  indexes: [tenantIndex()],
  apply: (_changes, others) => ({
    upsert: mergedRows(
      eventsAmong(triggerEvents, others).map((event) => ({
        stream: event.stream,
        name: namesIn(event.stream)[0],
        revision: event.revision,
        ...(event.type === "TriggerDefined" && { kind: event.data.kind, removed: false }),
        ...(event.type === "TriggerRemoved" && { removed: true }),
      })),
    ),
  }),
};

/** One row for each delivery that waits. */
export const deliveriesProjection: Projection = {
  name: "deliveries",
  group: "general",
  version: 2,
  columns: { stream: "text", place: 'text collate "C"', trigger: "text not null", summary: "jsonb not null" },
  fixed: [],
  streamOf: "stream",
  indexes: ["(trigger, place)"],
  apply(_changes, others) {
    const events = eventsAmong(deliveryEvents, others);
    const gone = new Set(events.filter(({ type }) => type !== "DeliveryReceived").map(({ stream }) => stream));
    const upsert = events.flatMap((event) => {
      if (event.type !== "DeliveryReceived" || gone.has(event.stream)) return [];
      const [trigger, id = ""] = namesIn(event.stream);
      const { reason, priority, subjectRef, gathered } = event.data;
      const summary: WaitingDelivery = { id, at: event.at, reason, priority, subjectRef, gathered };
      return [{ stream: event.stream, place: event.position, trigger, summary }];
    });
    return { upsert, remove: [...gone] };
  },
};

/** One row for each event of a trigger or of a delivery to it. */
export const triggerHistoryProjection: Projection = {
  name: "trigger_history",
  group: "general",
  version: 3,
  columns: { place: 'text collate "C"', trigger: "text not null", summary: "jsonb not null", routed_to: "text" },
  fixed: [],
  streamOf: "summary ->> 'stream'",
  indexes: ["(trigger, place)", tenantIndex("trigger", "place"), "(routed_to) where routed_to is not null"],
  apply: (_changes, others) => ({
    upsert: eventsAmong({ ...triggerEvents, ...deliveryEvents }, others).map(
      ({ position, stream, revision, type, data }) => ({
        place: position,
        trigger: namesIn(stream)[0],
        summary: { stream, revision },
        routed_to: type === "DeliveryRouted" ? data.task : undefined,
      }),
    ),
  }),
};
