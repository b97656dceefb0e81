import type { Segment, SegmentContents } from "../../domain/archive/events.ts";
import type { Period } from "../../domain/archive/period.ts";
import type { SigningKey } from "../../domain/audit/seal.ts";
import type { Instant } from "../../domain/core/time.ts";
import type { EventRef } from "../../domain/log/envelope.ts";
import type { Position, StoredEvent } from "../log/event-store.ts";

/** Where segments are kept: a folder or a bucket. Names are parted by slashes. */
export interface ObjectStore {
  /** Where it is, without credentials. */
  readonly label: string;
  /** Loads its client, so that the first reader need not wait for that. It makes no request. */
  prepare?(): void;
  /** Returns once the bytes are durable. */
  put(name: string, bytes: Buffer, lockUntil: Instant | undefined): Promise<void>;
  /** Undefined if there is no such object. A range that passes its end is cut short. */
  get(name: string, range?: { offset: number; length: number }): Promise<Buffer | undefined>;
  /** Deletes every version of each object in that folder. */
  removeFolder(folder: string): Promise<void>;
}

/** What it takes to open an object store again, without the config. It holds no secret. */
export interface ArchiveLocation {
  to: string;
  endpoint?: string | undefined;
  region?: string | undefined;
  /** The folder in which optional packages are looked for. */
  project: string;
}

export interface ArchiveSettings {
  objects: ObjectStore;
  location: ArchiveLocation;
  after: Period;
  lock: boolean;
}

export interface Retention {
  keep: Period | undefined;
  disposeAfter: Period | undefined;
}

declare module "../tools/deployment.ts" {
  interface Deployment {
    archive: ArchiveSettings | undefined;
    retention: Retention;
  }
}

export type SegmentName = Pick<Segment, "segment" | "logId" | "digest">;

export interface NewSegment extends Pick<Segment, "segment" | "logId"> {
  lockUntil: Instant | undefined;
}

/** Turns events into a segment's objects, and back. Nothing is cached, and a reader checks every byte and the signature. */
export interface SegmentFiles {
  writer(
    into: ObjectStore,
    segment: NewSegment,
  ): {
    /** Events come in the order of their positions. */
    add(event: StoredEvent): Promise<void>;
    end(key: SigningKey): Promise<Pick<Segment, "digest" | "bytes" | "first" | "last">>;
  };
  reader(from: ObjectStore | undefined): {
    whole(segment: SegmentName, keys: readonly SigningKey[]): AsyncIterable<StoredEvent[]>;
    check(segment: SegmentName, keys: readonly SigningKey[]): Promise<void>;
  };
}

/** For how long a reader trusts what the directory said of the horizon. */
export const HORIZON_TRUSTED_MS = 250;
/** Nothing leaves the hot store until the directory has listed it for this long, so every reader knows by then. */
export const REMOVAL_DELAY_MS = 2 * HORIZON_TRUSTED_MS;

/** The two ways in which events leave the store that takes the appends. Both are safe to repeat. */
export interface HotRemoval {
  /**
   * Removes each stream's events before that revision. The event at it stays, whole or as a stub. No event after `upTo`
   * is touched, since the name may be another stream's by now.
   */
  truncate(lasts: readonly EventRef[], upTo: Position): Promise<void>;
  /** Removes those of the streams that began before that position, so that their names can be used again. */
  remove(streams: readonly string[], before: Position): Promise<void>;
}

/** A segment in the directory. `number` is the revision of its `SegmentArchived`. */
export interface ListedSegment extends Segment {
  number: number;
  /** The revision of its `SegmentDisposed`. */
  disposedBy: number | null;
}

/** One event of the archive's stream. */
export interface DirectoryChange {
  /** The revision that the directory must stand at. */
  follows: number;
  revision: number;
  position: Position;
  archived?: Segment & SegmentContents;
  disposed?: { segment: string; streams: string[] };
}

export interface Horizon {
  /** No event after this position has been archived. */
  archived: Position;
  /** The position of the latest disposal. */
  disposed: Position;
}

export interface ArchiveTotals {
  segments: number;
  streams: number;
  events: number;
  bytes: number;
  /** When the newest event of the oldest segment was stored. */
  oldestAt: string | null;
  disposedSegments: number;
  disposedEvents: number;
}

/** Says which segment holds what. It is a fold of the archive's stream, so it can be built again from the log. */
export interface Directory {
  /** The last revision of the archive's stream that it has taken in. It starts afresh if it was another log's. */
  revision(): Promise<number>;
  /** Does nothing unless the change is the next one. */
  apply(change: DirectoryChange): Promise<void>;
  horizon(): Promise<Horizon>;
  /** The segment that holds that revision of a stream, or the next one that is archived, and where its piece ends. */
  pieceAt(event: EventRef): Promise<{ segment: ListedSegment; from: number; to: number } | undefined>;
  /** The last archived revision of each of these streams that has one. */
  archivedUpTo(streams: readonly string[]): Promise<Map<string, number>>;
  /** The segments that may have events after one position and up to another, by their first positions. */
  overlapping(after: Position, upTo: Position | undefined): Promise<ListedSegment[]>;
  /** The latest disposal of each of these streams that has had one. */
  disposalsOf(streams: readonly string[]): Promise<Map<string, { revision: number; position: Position }>>;
  /** Notes that something new needs the stream, which puts its disposal off, unless that has begun. */
  use(stream: string, now: Instant): Promise<"hot" | "archived" | "going">;
  isDisposed(segment: string): Promise<boolean>;
  totals(): Promise<ArchiveTotals>;
}

/** A hot stream that may be archived one day. It was not ready before `at`. */
export interface Candidate {
  stream: string;
  position: Position;
  at: Instant;
}

/** A segment that is being written, or was left half written. */
export interface Upload {
  segment: string;
  lockedUntil: Instant | null;
}

/** What the jobs that archive and dispose remember between their steps. */
export interface ArchiveWork {
  /** Takes or renews the turn to work. It only saves work: the archive stream's revision keeps two processes apart. */
  takeTurn(process: string, location: ArchiveLocation): Promise<boolean>;
  endTurn(process: string): Promise<void>;

  scanned(): Promise<Position>;
  addCandidates(found: readonly Candidate[], scanned: Position): Promise<void>;
  /** A page of those whose time is at most `upTo`, in the order of their positions. */
  candidates(upTo: Instant, after: Position, limit: number): Promise<Candidate[]>;
  postpone(stream: string, at: Instant): Promise<void>;
  forget(streams: readonly string[]): Promise<void>;

  beginUpload(upload: Upload, process: string): Promise<void>;
  /** Notes the revision at which the segment is about to be logged. False if it has been abandoned. */
  commitUpload(segment: string, revision: number): Promise<boolean>;
  /** Abandons the uploads of this process and of dead ones that can no longer be logged, and gives all that are abandoned. */
  abandonUploads(process: string): Promise<Upload[]>;
  endUpload(segment: string): Promise<void>;

  /** The newest segments that are not disposed of. */
  latest(limit: number): Promise<ListedSegment[]>;
  /** The segments whose archiving or disposal is logged, and not yet carried out. */
  unfinished(): Promise<ListedSegment[]>;
  finish(segment: ListedSegment): Promise<void>;

  /** The segments whose events are all older than that, and that nothing has come to need since, newest first. */
  expired(before: Instant): Promise<ListedSegment[]>;
  /** Those of the streams and files that some segment needs from outside itself. */
  needed(needs: readonly string[]): Promise<string[]>;
  /** Lets nothing new need the segment. False if something has since that time, or if it is gone already. */
  close(segment: ListedSegment, unusedSince: Instant): Promise<boolean>;
  /** Undoes `close` for the segments that have not been disposed of. */
  reopen(): Promise<void>;
  /** Deletes these files, and what is kept of a disposed segment's streams beside the log. Their names are then free. */
  dropLeftovers(
    segment: ListedSegment,
    streams: readonly string[],
    files: { id: string; ownerRef: string }[],
  ): Promise<void>;
}
