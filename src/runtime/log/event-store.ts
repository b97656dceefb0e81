import { PerdureError } from "../../domain/core/errors.ts";
import type { EventBytes, EventRef } from "../../domain/log/envelope.ts";
import type { Selection } from "./selection.ts";

/** Where an event stands in the whole log. It is opaque, but positions of one log compare as strings, in commit order. */
export type Position = string;

/** Before every position. */
export const START: Position = "";
export const NO_STREAM = -1;
const MAX_APPEND_BYTES = 1_000_000;
/** What a MAC takes in either store, at most. */
const MAC_BYTES = 48;
const STREAM_NAME = /^perdure\.[\w.-]{1,200}$/;

export interface StoredEvent extends EventBytes, EventRef {
  position: Position;
  /** Never set by a store. See `asContinued`. */
  base?: number;
  /** Never set by a store. `ChangeFolder` leaves its result here for the next reader of the same object. */
  folded?: unknown;
}

export const byPosition = (a: { position: Position }, b: { position: Position }): number =>
  a.position < b.position ? -1 : 1;

export type EventLocation = Pick<StoredEvent, "position" | "stream" | "revision" | "hash">;

/** A stream has left the hot store. It had ended by `position`, which for a disposal is that of the disposal. */
export interface Retirement {
  position: Position;
  isDisposed: boolean;
}

export class WrongRevisionError extends Error {
  override readonly name = "WrongRevisionError";

  constructor(stream: string, expected: number) {
    super(`${stream} is not at revision ${expected}.`);
  }
}

/** Refuses what one of the stores could not take, so that a log can always move between them. Gives the size. */
export function checkAppend(stream: string, events: EventBytes[]): number {
  if (!STREAM_NAME.test(stream)) throw new Error(`${JSON.stringify(stream.slice(0, 80))} is not a valid stream name.`);
  if (events.length === 0) throw new Error(`An append to ${stream} has no events.`);
  const bytes = events.reduce(
    (sum, { type, header, hash, content }) =>
      sum + 2 * type.length + header.length + hash.length + MAC_BYTES + (content?.length ?? 0),
    0,
  );
  if (bytes > MAX_APPEND_BYTES) {
    throw new PerdureError(
      "LIMIT_EXCEEDED",
      `An append to ${stream} has ${bytes} bytes; the limit is ${MAX_APPEND_BYTES}.`,
    );
  }
  return bytes;
}

/**
 * Where the log lives. Only `Log`, its helpers in this folder and the wiring that opens a store may hold one.
 * Any call may fail with `UNAVAILABLE`; an append then may or may not have been stored.
 *
 * A page ends at `limit` events, or with the event that brings it to `PAGE_BYTES`. Only a page that stops short of both,
 * as `isFullPage` tells, shows that the stream or the log ends there.
 *
 * A selection only saves traffic. A store may give events that it does not name, and placeholders, so the reader filters too.
 */
export interface EventStore {
  /** Random, and fixed when the log is created. */
  readonly logId: string;
  /**
   * Stores all of the events or none, and gives the position of the last. Repeating an append with the same ids and
   * revision succeeds and stores nothing more.
   */
  append(stream: string, expectedRevision: number, events: EventBytes[]): Promise<Position>;
  /** One page of a stream, from that revision on. */
  read(stream: string, from: number, limit: number): Promise<StoredEvent[]>;
  /** One page of the whole log, after that position. */
  readAll(after: Position, limit: number, selection?: Selection): Promise<StoredEvent[]>;
  /** The last event of each of up to `limit` appends, without its bytes, where a store can leave those out. */
  readLocations?(after: Position, limit: number): Promise<EventLocation[]>;
  /** Whether each of these streams goes on past that revision, where a store can tell for many at once. */
  continuesPast?(events: readonly EventRef[]): Promise<boolean[]>;
  /** Where a store has an archive. It does not read that. */
  retirementOf?(stream: string): Promise<Retirement | undefined>;
  /** See `Log.buildOn`. */
  buildOn?(event: EventRef): Promise<void>;
  /** Like `lastEvent`, where a store has a cheaper way. */
  last?(stream: string, known: number): Promise<StoredEvent | undefined>;
  /** Every event after that position, once and in order, in pages, through outages, until the signal aborts. */
  subscribe(after: Position, signal: AbortSignal, selection?: Selection): AsyncIterable<StoredEvent[]>;
  head(): Promise<Position>;
}
