import type { EventBytes } from "../../../domain/log/envelope.ts";
import type { Bus } from "../../../runtime/cluster/ports.ts";
import { SYSTEM_CLOCK } from "../../../runtime/core/clock.ts";
import { Notifier, pause } from "../../../runtime/core/notifier.ts";
import {
  checkAppend,
  type EventLocation,
  type EventStore,
  type Position,
  START,
  type StoredEvent,
  WrongRevisionError,
} from "../../../runtime/log/event-store.ts";
import { firstPage, isFullPage, PAGE_BYTES } from "../../../runtime/log/pages.ts";
import type { Database } from "./database.ts";
import { GroupCommit } from "./group-commit.ts";

const COLUMNS = "position, id, revision, stream, type, encode(hash, 'hex') as hash, header, content";

/** One page of the events that match. The sizes come from the rows, so content beyond the page is never fetched. */
const pageQuery = (condition: string, order: string) => `
  select ${COLUMNS} from (
    select *, sum(octet_length(header) + coalesce(octet_length(content), 0))
      over (order by ${order} rows between unbounded preceding and 1 preceding) as bytes_before
    from (select * from perdure_log.events where ${condition} order by ${order} limit $1) events
  ) sized where coalesce(bytes_before, 0) < ${PAGE_BYTES} order by ${order}`;
const IN_STREAM = "stream = $2 and revision >= $3::bigint";
const STREAM_PAGE = pageQuery(IN_STREAM, "revision");
/** A page always has its first event, so a read of one needs no sizes, which cost more to plan than the read does. */
const STREAM_EVENT = `select ${COLUMNS} from perdure_log.events where ${IN_STREAM} order by revision limit $1`;
const LOG_PAGE = pageQuery("position > $2", "position");
const SUBSCRIPTION_PAGE = 500;
const OWN_EVENTS_MAX = 5000;
const SUBSCRIPTION_PACE_MS = 10;
/** A hint can be lost, so a subscription also polls. */
const POLL_MS = 500;
const COMMITTED = "log grew";

/** Padded, so that positions compare as strings. */
const toPosition = (serial: string): Position => serial.padStart(16, "0");

/** It is also the id of the log in that database. */
export async function databaseId(database: Database): Promise<string> {
  const [identity] = await database.query<{ id: string }>("select id from perdure_log.identity");
  if (!identity) throw new Error("perdure_log.identity is empty. Restore it from a backup.");
  return identity.id;
}

export class PostgresEventStore implements EventStore {
  private readonly commits: GroupCommit;
  /** Each subscription hears of what this process stores, and so need not read it back. */
  private readonly subscribers = new Set<(events: StoredEvent[]) => void>();
  private isOwnHint = false;

  private constructor(
    readonly logId: string,
    private readonly database: Database,
    private readonly bus: Bus,
  ) {
    this.commits = new GroupCommit(database, () => {
      this.isOwnHint = true;
      bus.publish(COMMITTED);
      this.isOwnHint = false;
    });
  }

  static async open(database: Database, bus: Bus): Promise<PostgresEventStore> {
    return new PostgresEventStore(await databaseId(database), database, bus);
  }

  get label(): string {
    return `Postgres at ${this.database.label}`;
  }

  async boundDatabase(): Promise<string> {
    return this.logId;
  }

  async bindDatabase(): Promise<void> {
    // A log in Postgres can belong to no database but its own.
  }

  async append(stream: string, expectedRevision: number, events: EventBytes[]): Promise<Position> {
    const serial = await this.commits.submit({ stream, expectedRevision, events, bytes: checkAppend(stream, events) });
    if (serial === null) throw new WrongRevisionError(stream, expectedRevision);
    const stored = events.map(({ id, type, header, hash, content, source }, index) => ({
      position: toPosition(String(Number(serial) - events.length + 1 + index)),
      id,
      revision: expectedRevision + 1 + index,
      stream,
      type,
      hash,
      header,
      content,
      source,
    }));
    for (const hear of this.subscribers) hear(stored);
    return toPosition(serial);
  }

  read(stream: string, from: number, limit: number): Promise<StoredEvent[]> {
    return this.select(limit === 1 ? STREAM_EVENT : STREAM_PAGE, [limit, stream, from]);
  }

  async readLocations(after: Position, limit: number): Promise<EventLocation[]> {
    const text =
      "select lpad(position::text, 16, '0') as position, stream, revision, encode(hash, 'hex') as hash from perdure_log.events e where e.position > $1 order by e.position limit $2";
    return this.database.query<EventLocation>(text, [after || "0", limit]);
  }

  readAll(after: Position, limit: number): Promise<StoredEvent[]> {
    return this.select(LOG_PAGE, [limit, after || "0"]);
  }

  async *subscribe(after: Position, signal: AbortSignal): AsyncGenerator<StoredEvent[]> {
    const notifier = new Notifier(SYSTEM_CLOCK);
    let own: StoredEvent[] = [];
    let readAt = 0;
    const hear = (events: StoredEvent[]) => {
      if (own.length < OWN_EVENTS_MAX) own.push(...events);
      else readAt = 0;
      notifier.notify();
    };
    const stopListening = this.bus.on(COMMITTED, () => {
      if (this.isOwnHint) return;
      readAt = 0;
      notifier.notify();
    });
    this.subscribers.add(hear);
    try {
      for (let position = after; !signal.aborted; ) {
        let events = own.filter((event) => event.position > position);
        own = [];
        // Positions have no gaps, so one among our own events is another process's.
        if (events.some((event, index) => Number(event.position) !== Number(position) + 1 + index))
          [events, readAt] = [[], 0];
        let isFull = false;
        if (performance.now() >= readAt) {
          readAt = performance.now() + POLL_MS;
          // A failed read is as good as an empty one here: the next poll asks for the same events.
          const read = await this.readAll(events.at(-1)?.position ?? position, SUBSCRIPTION_PAGE).catch(() => []);
          events = events.concat(read);
          isFull = isFullPage(read, SUBSCRIPTION_PAGE);
        }
        isFull ||= isFullPage(events, Infinity);
        if (isFull) [events, readAt] = [firstPage(events, Infinity), 0];
        position = events.at(-1)?.position ?? position;
        if (events.length > 0) yield events;
        if (isFull) continue;
        await pause(SYSTEM_CLOCK, SUBSCRIPTION_PACE_MS, signal);
        await notifier.wait(readAt - performance.now(), signal);
      }
    } finally {
      this.subscribers.delete(hear);
      stopListening();
    }
  }

  async head(): Promise<Position> {
    const [row] = await this.database.query<{ head: string | null }>(
      "select max(position) as head from perdure_log.events",
    );
    return row?.head ? toPosition(row.head) : START;
  }

  private async select(text: string, values: unknown[]): Promise<StoredEvent[]> {
    const rows = await this.database.query<StoredEvent>(text, values);
    for (const row of rows) row.position = toPosition(row.position);
    return rows;
  }
}
