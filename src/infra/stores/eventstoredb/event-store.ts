import {
  BACKWARDS,
  END,
  NO_STREAM as NOT_YET,
  StreamDeletedError,
  WrongExpectedVersionError,
} from "@eventstore/db-client";
import pLimit from "p-limit";
import { CorruptLogError, DELETED, type EventBytes, type EventRef } from "../../../domain/log/envelope.ts";
import { STREAM_PREFIX } from "../../../domain/log/streams.ts";
import type { HotRemoval } from "../../../runtime/archive/ports.ts";
import {
  checkAppend,
  type EventStore,
  NO_STREAM,
  type Position,
  START,
  type StoredEvent,
  WrongRevisionError,
} from "../../../runtime/log/event-store.ts";
import { isFullPage, PAGE_BYTES, sizeOf } from "../../../runtime/log/pages.ts";
import type { Selection } from "../../../runtime/log/selection.ts";
import { SetupError } from "../../core/setup-error.ts";
import { Connection, DEADLINE_MS } from "./connection.ts";
import { bindDatabase, boundDatabase, type Identity, identify } from "./identity.ts";
import { FROM_LEADER, RECORDS_PER_READ, readRecords, streamRecords } from "./reads.ts";
import { END_MARK, fromRecord, offsetAfter, offsetsOf, positionOf, type Recorded, toRecord } from "./records.ts";
import { remove, truncate } from "./removal.ts";
import { subscribe } from "./subscription.ts";

const IDENTITY_STREAM = `${STREAM_PREFIX}log`;
const REMOVALS_AT_ONCE = 8;

const tombstoned =
  (stream: string) =>
  (error: unknown): never => {
    throw error instanceof StreamDeletedError ? new CorruptLogError({ stream, revision: 0 }, DELETED) : error;
  };

export class EventStoreDbStore implements EventStore, HotRemoval {
  readonly logId: string;
  /** The log's last known event, and how far past it only other applications have written. That need not be read again. */
  private quiet: { last: Position; upTo: Position };

  private constructor(
    private readonly connection: Connection,
    /** Comes before each of our stream names on the server. */
    private readonly scope: string,
    private readonly identity: Identity,
  ) {
    this.logId = identity.logId;
    this.quiet = { last: START, upTo: identity.position };
  }

  /** Logs with different namespaces share a server without seeing each other. */
  static async open(url: string, namespace: string | undefined): Promise<EventStoreDbStore> {
    if (namespace && (!/^\w{1,40}$/.test(namespace) || `${namespace}.` === STREAM_PREFIX)) {
      throw new SetupError('EVENTSTORE_NAMESPACE has 1 to 40 letters, digits or _, and is not "perdure".');
    }
    const scope = namespace ? `${namespace}.` : "";
    const connection = new Connection(url);
    try {
      return new EventStoreDbStore(connection, scope, await identify(connection, scope + IDENTITY_STREAM));
    } catch (error) {
      connection.close();
      throw error;
    }
  }

  append(stream: string, expected: number, events: EventBytes[]): Promise<Position> {
    return this.appendAt(0, stream, expected, events);
  }

  /** A name that is used again after a disposal has an offset, which is looked for only after a conflict. */
  private async appendAt(offset: number, stream: string, expected: number, events: EventBytes[]): Promise<Position> {
    checkAppend(stream, events);
    const [before, records] = [offset + expected, events.map((event) => toRecord(event, offset))];
    const options = { ...FROM_LEADER, expectedRevision: before === NO_STREAM ? NOT_YET : BigInt(before) } as const;
    const result = await this.connection
      .call((client) => client.appendToStream(this.scope + stream, records, { ...options, deadline: DEADLINE_MS }))
      .catch((error) => (error instanceof WrongExpectedVersionError ? undefined : tombstoned(stream)(error)));
    if (!result) {
      const [actual = 0] = (await this.records(stream, 0, 1)).map(offsetAfter);
      if (actual > offset) return this.appendAt(actual, stream, expected, events);
      throw new WrongRevisionError(stream, expected);
    }
    // The server takes a stream that was soft-deleted for a new one, and goes on counting where it left off.
    if (result.nextExpectedRevision !== BigInt(before + events.length))
      throw new CorruptLogError({ stream, revision: 0 }, DELETED);
    return positionOf(result.position ? result : ((await this.records(stream, before + events.length, 1))[0] ?? {}));
  }

  read(stream: string, from: number, limit: number): Promise<StoredEvent[]> {
    return this.readAt(0, stream, from, limit);
  }

  private async readAt(offset: number, stream: string, from: number, limit: number): Promise<StoredEvent[]> {
    const { events, take } = this.collector(START);
    for (let next = offset + from; !isFullPage(events, limit); ) {
      const count = Math.min(RECORDS_PER_READ, limit - events.length);
      const records = await this.records(stream, next, count, take);
      const actual = records[0] ? offsetAfter(records[0]) : 0;
      if (actual > offset) return this.readAt(actual, stream, from, limit);
      if (records.length < count) break;
      next = Number(records.at(-1)?.revision) + 1;
    }
    return events;
  }

  async truncate(lasts: readonly EventRef[], upTo: Position): Promise<void> {
    await pLimit(REMOVALS_AT_ONCE).map(lasts, (last) =>
      truncate(this.connection, this.scope + last.stream, last.revision, upTo),
    );
  }

  async remove(streams: readonly string[], before: Position): Promise<void> {
    await pLimit(REMOVALS_AT_ONCE).map(streams, (stream) => remove(this.connection, this.scope + stream, before));
  }

  /** The server cannot filter a read of `$all`, so other applications' events are read and passed over here. */
  async readAll(after: Position, limit: number): Promise<StoredEvent[]> {
    let from = this.skipQuiet(after);
    const { events, take } = this.collector(from);
    // A read includes its start, hence one more.
    for (let maxCount = Math.min(RECORDS_PER_READ, limit + 1); ; maxCount = RECORDS_PER_READ) {
      const options = { ...FROM_LEADER, fromPosition: offsetsOf(from), maxCount };
      const records = await readRecords(this.connection, (client) => client.readAll(options), take);
      if (isFullPage(events, limit)) return events.slice(0, limit);
      from = positionOf(records.at(-1) ?? { position: options.fromPosition });
      if (records.length === maxCount) continue;
      this.learn(events.at(-1)?.position ?? after, from);
      return events;
    }
  }

  /** The server filters by stream or by type, and never by both, so a partition gets the whole log. */
  subscribe(after: Position, signal: AbortSignal, selection?: Selection): AsyncIterable<StoredEvent[]> {
    const types = selection && !selection.partition ? selection.types : undefined;
    const { connection, scope } = this;
    const toEvents = (records: Recorded[]) => this.ours(records);
    return subscribe(
      { connection, prefix: scope + STREAM_PREFIX, types, toEvents, head: () => this.head() },
      this.skipQuiet(after),
      signal,
    );
  }

  async head(): Promise<Position> {
    let known = this.quiet;
    let end: Position | undefined;
    let from: Position | undefined;
    while (true) {
      const fromPosition = from === undefined ? END : offsetsOf(from);
      const options = {
        ...FROM_LEADER,
        direction: BACKWARDS,
        fromPosition,
        maxCount: from === undefined ? 1 : RECORDS_PER_READ,
      } as const;
      const page = await readRecords(this.connection, (client) => client.readAll(options));
      const oldest = page.at(-1);
      from = oldest ? positionOf(oldest) : START;
      end ??= from;
      if (end < known.upTo) {
        // The server has been restored to an earlier state.
        known = { last: START, upTo: this.identity.position };
        this.quiet = known;
      }
      const last = this.ours(page)[0]?.position ?? (from <= known.upTo ? known.last : undefined);
      if (last === undefined) continue;
      this.learn(last, end);
      return last;
    }
  }

  get label(): string {
    return `EventStoreDB at ${this.connection.label}`;
  }

  boundDatabase(): Promise<string | undefined> {
    return boundDatabase(this.connection, this.scope + IDENTITY_STREAM);
  }

  bindDatabase(database: string): Promise<void> {
    return bindDatabase(this.connection, this.scope + IDENTITY_STREAM, database);
  }

  close(): void {
    this.connection.close();
  }

  private records(
    stream: string,
    from: number,
    maxCount: number,
    isLast?: (record: Recorded) => boolean,
  ): Promise<Recorded[]> {
    return streamRecords(this.connection, this.scope + stream, from, maxCount, isLast).catch(tombstoned(stream));
  }

  /** Gathers this log's events after that position, each once. `take` says when they fill a page's bytes. */
  private collector(after: Position) {
    const events: StoredEvent[] = [];
    let bytes = 0;
    const take = (record: Recorded) => {
      const [event] = this.ours([record]);
      if (event && event.position > (events.at(-1)?.position ?? after)) {
        events.push(event);
        bytes += sizeOf(event);
      }
      return bytes >= PAGE_BYTES;
    };
    return { events, take };
  }

  private ours(records: Recorded[]): StoredEvent[] {
    const { scope } = this;
    return records
      .filter(({ streamId }) => streamId.startsWith(scope + STREAM_PREFIX) && streamId !== scope + IDENTITY_STREAM)
      .filter(({ type }) => type !== END_MARK)
      .map((record) => fromRecord(record, record.streamId.slice(scope.length)));
  }

  private skipQuiet(after: Position): Position {
    const { last, upTo } = this.quiet;
    return after >= last && after < upTo ? upTo : after || this.identity.position;
  }

  private learn(last: Position, upTo: Position): void {
    if (upTo > this.quiet.upTo) this.quiet = { last, upTo };
  }
}
