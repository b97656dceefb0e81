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
import type { Database } from "./database.ts";
import { GroupCommit } from "./group-commit.ts";

/** Larger content comes empty at first, and is then read a few events at a time: a page of it can outlast a query's timeout. */
const LARGE_CONTENT_BYTES = 64 * 1024;
const LARGE_CONTENTS_PER_QUERY = 32;
const COLUMNS = `position, id, revision, stream, type, encode(hash, 'hex') as hash, header,
  case when octet_length(content) > ${LARGE_CONTENT_BYTES} then ''::bytea else content end as content`;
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
    return this.select("stream = $1 and revision >= $2::bigint order by revision limit $3", [stream, from, limit]);
  }

  async readLocations(after: Position, limit: number): Promise<EventLocation[]> {
    const text =
      "select lpad(position::text, 16, '0') as position, stream, revision, encode(hash, 'hex') as hash from perdure_log.events e where e.position > $1 order by e.position limit $2";
    return this.database.query<EventLocation>(text, [after || "0", limit]);
  }

  readAll(after: Position, limit: number): Promise<StoredEvent[]> {
    return this.select("position > $1 order by position limit $2", [after || "0", limit]);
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
          isFull = read.length === SUBSCRIPTION_PAGE;
          if (isFull) readAt = 0;
        }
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

  private async select(condition: string, values: unknown[]): Promise<StoredEvent[]> {
    const rows = await this.database.query<StoredEvent>(
      `select ${COLUMNS} from perdure_log.events where ${condition}`,
      values,
    );
    const unread = rows.filter(({ content }) => content?.length === 0);
    while (unread.length > 0) await this.readContents(unread.splice(0, LARGE_CONTENTS_PER_QUERY));
    for (const row of rows) row.position = toPosition(row.position);
    return rows;
  }

  private async readContents(events: StoredEvent[]): Promise<void> {
    const rows = await this.database.query<Pick<StoredEvent, "position" | "content">>(
      "select position, content from perdure_log.events where position = any($1)",
      [events.map(({ position }) => position)],
    );
    const contents = new Map(rows.map(({ position, content }) => [position, content]));
    for (const event of events) event.content = contents.get(event.position) ?? null;
  }
}
