import type { Segment } from "../../domain/archive/events.ts";
import type { StoredEvent } from "../log/event-store.ts";
import type { Problem } from "../log/integrity.ts";

/** What verification and evidence need to know of the archive. */
export interface ArchiveAudit {
  /** The segments that the log says are in the archive, oldest first. */
  segments(): Promise<Segment[]>;
  segmentOf(stream: string): Promise<Segment | undefined>;
  /** Reads a whole segment from the archive, past every cache. The problem names it, also when it cannot be reached. */
  check(segment: Segment): Promise<Problem | undefined>;
  /** The latest `SegmentDisposed` that lists the stream, checked against its MAC. What the stream had before it is gone. */
  disposalOf(stream: string): Promise<StoredEvent | undefined>;
}
