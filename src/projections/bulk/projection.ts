import { bulkEvents, bulkStream } from "../../domain/bulk/bulk-action.ts";
import { namesIn } from "../../domain/log/streams.ts";
import { eventsAmong, mergedRows, namedBy, type Projection, type Row, tenantIndex } from "../engine/projection.ts";

/** Lists the bulk actions. Their progress is read from their streams. */
export const bulkActionsProjection: Projection = {
  name: "bulk_actions",
  group: "general",
  version: 1,
  columns: { id: "text", place: 'text collate "C"', ended: "boolean" },
  fixed: [],
  partial: true,
  streamOf: `'${bulkStream("")}' || id`,
  ofStreams: namedBy("id", bulkStream("")),
  indexes: ["(place)", tenantIndex("place"), "(place) where not ended"],
  apply: (_changes, others) => ({
    upsert: mergedRows(
      eventsAmong(bulkEvents, others).flatMap(({ type, stream, position }): Row[] => {
        const [id] = namesIn(stream);
        if (type === "BulkActionStarted") return [{ id, place: position, ended: false }];
        return type === "BulkActionEnded" ? [{ id, ended: true }] : [];
      }),
    ),
  }),
};
