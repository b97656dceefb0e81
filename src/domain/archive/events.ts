import { z } from "zod";
import { counted } from "../core/text.ts";
import { eventType } from "../log/event-type.ts";
import { STREAM_PREFIX } from "../log/streams.ts";

/** Records what has been archived and disposed of. It is never archived itself, and its content is not encrypted. */
export const ARCHIVE_STREAM = `${STREAM_PREFIX}audit-archive`;

/** Streams of different kinds never share a segment, so that whatever a segment waits for is disposed of in the end. */
export const SEGMENT_KINDS = ["tasks", "blobs", "records", "seals"] as const;
export type SegmentKind = (typeof SEGMENT_KINDS)[number];

const segmentSchema = z.object({
  segment: z.string(),
  /** The log whose positions the segment has. A log that has been migrated has another id, and all its events are hot. */
  logId: z.string(),
  kind: z.enum(SEGMENT_KINDS),
  /** The digest of the segment's manifest. */
  digest: z.string(),
  streams: z.int(),
  events: z.int(),
  bytes: z.int(),
  /** The positions of its first and last event. */
  first: z.string(),
  last: z.string(),
  /** When its newest event was stored. */
  newestAt: z.string(),
  lockedUntil: z.string().nullable(),
});
export type Segment = z.infer<typeof segmentSchema>;

const pieceSchema = z.tuple([z.string(), z.int(), z.int()]);
/** A stream's name, and the first and last of its stored revisions that a segment holds. Only seals begin above 0. */
export type Piece = z.infer<typeof pieceSchema>;

const contentsSchema = z.object({
  pieces: z.array(pieceSchema),
  /** The subjects whose legal holds cover the segment, and the owners of its blobs. */
  owners: z.array(z.string()).default([]),
  /** What its events cannot be read without: other streams, and files as `fileNeed` names them. */
  needs: z.array(z.string()).default([]),
});
export type SegmentContents = z.infer<typeof contentsSchema>;

export const fileNeed = (ownerRef: string, id: string): string => `file ${ownerRef} ${id}`;

export function fileIn(need: string): { ownerRef: string; id: string } | undefined {
  const [kind, ownerRef = "", id = ""] = need.split(" ");
  return kind === "file" ? { ownerRef, id } : undefined;
}

export const archiveEvents = {
  SegmentArchived: eventType(segmentSchema, contentsSchema, {
    says: ({ streams, events }) => `${counted(events, "event")} of ${counted(streams, "stream")} went to the archive.`,
    unsearched: true,
    archivesStreams: true,
  }),
  /** The streams are gone, with any events that they got after they were archived. Their names may be used again. */
  SegmentDisposed: eventType(
    z.object({ segment: z.string(), streams: z.int(), events: z.int(), newestAt: z.string(), after: z.string() }),
    z.object({ streams: z.array(z.string()) }),
    {
      says: ({ streams, after }) =>
        `${counted(streams, "archived stream")} reached the age of ${after} and went for good.`,
      unsearched: true,
      broadcast: true,
      disposesOfStreams: true,
    },
  ),
};
