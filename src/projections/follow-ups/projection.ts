import { followUpEvents, followUpStream } from "../../domain/follow-ups/follow-up.ts";
import { namesIn } from "../../domain/log/streams.ts";
import { PRIORITIES } from "../../domain/task/events.ts";
import type { Logged } from "../../runtime/log/encoding.ts";
import { eventsAmong, mergedRows, namedBy, type Projection, type Row, tenantIndex } from "../engine/projection.ts";

export const followUpsProjection: Projection = {
  name: "follow_ups",
  group: "general",
  version: 4,
  columns: {
    id: "text",
    place: 'text collate "C"',
    agent: "text",
    subject_ref: "text",
    key_ref: "text",
    status: "text",
    lane: "smallint",
    due_at_ms: "bigint",
    task: "text",
    summary: "jsonb",
  },
  fixed: [],
  partial: true,
  streamOf: `'${followUpStream("")}' || id`,
  ofStreams: namedBy("id", followUpStream("")),
  indexes: [
    "(place)",
    tenantIndex("place"),
    "(status, place)",
    "(agent, subject_ref) where status = 'OPEN'",
    "(due_at_ms) where status in ('OPEN', 'WORKING')",
  ],
  apply: (_changes, others) => ({
    upsert: mergedRows(
      eventsAmong(followUpEvents, others).map((event) => ({ id: namesIn(event.stream)[0], ...columnsOf(event) })),
    ),
  }),
};

function columnsOf(event: Logged<typeof followUpEvents>): Row {
  if (event.type === "FollowUpCameDue") return { status: "WORKING", task: event.data.task };
  if (event.type === "FollowUpClosed") return event.data;
  const timing = { lane: PRIORITIES.indexOf(event.data.priority), due_at_ms: event.data.dueAt };
  if (event.type === "FollowUpRescheduled") return timing;
  const { agent, subjectRef, keyRef } = event.data;
  return {
    ...timing,
    place: event.position,
    agent,
    subject_ref: subjectRef,
    key_ref: keyRef,
    status: "OPEN",
    summary: namesIn(event.stream)[0],
  };
}
