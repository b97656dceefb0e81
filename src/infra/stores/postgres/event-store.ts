import type { EventBytes, EventRef } from "../../../domain/log/envelope.ts";
import type { HotRemoval } from "../../../runtime/archive/ports.ts";
import type { Bus } from "../../../runtime/cluster/ports.ts";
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
import type { Selection } from "../../../runtime/log/selection.ts";
import { PARTITION_WEIGHTS, placeholderAt } from "../../../runtime/log/selection.ts";
import type { AppendRow } from "./append-row.ts";
import { eventsIn, toPosition } from "./append-row.ts";
import type { Database } from "./database.ts";
import { GroupCommit } from "./group-commit.ts";
import { Subscriptions } from "./subscriptions.ts";

const LAST_EVENT = "position, stream, revision, encode(hash, 'hex') as hash";
const COLUMNS = `${LAST_EVENT}, id, types, headers, content`;

/**
 * The rows for one page. Their sizes are known without their bytes, so content beyond the page is never fetched. The
 * first row does not count, since it may begin before the page. `found` also counts the rows that are left out.
 */
const pageQuery = (rows: string, order: string) => `
  select ${COLUMNS}, found from (
    select *, count(*) over ()::int as found, sum(count) over before - first_value(count) over before as events_before,
      sum(size) over before - first_value(size) over before as bytes_before
    from (select *, octet_length(headers) + coalesce(octet_length(content), 0) as size from (${rows} order by ${order} limit $1) first) sized
    window before as (order by ${order} rows between unbounded preceding and 1 preceding)
  ) summed where events_before is null or events_before < $1 and bytes_before < ${PAGE_BYTES} order by ${order}`;
/** Perdure counts from 1, but verification must also see a row that someone has put before that. */
const BEFORE_ALL = "-9223372036854775808";
const IN_STREAM = "from perdure_log.appends where stream = $2 and revision >= $3::bigint";
const STREAM_PAGE = pageQuery(`select * ${IN_STREAM}`, "revision");
/** A page always has its first event, so a read of one needs no sizes, which cost more to plan than the read does. */
const STREAM_EVENT = `select ${COLUMNS} ${IN_STREAM} order by revision limit $1`;
const LOG_PAGE = pageQuery("select * from perdure_log.appends where position > $2", "position");

const PARTITION_SUM = PARTITION_WEIGHTS.map((weight, back) => `${weight} * ascii(right(stream, ${back + 1}))`).join(
  " + ",
);
/** Of the rows that are not selected, the last and about every thousandth become placeholders, which bounds the scan. */
const SELECTED_PAGE = pageQuery(
  `select position, revision, id, hash, types,
     case when selected then stream else '' end as stream, case when selected then count else 1 end as count,
     case when selected then headers else '' end as headers, case when selected then content end as content
   from (
     select *, string_to_array(types, ',') && $3::text[] or (${PARTITION_SUM}) % $5 = $4 as selected
     from perdure_log.appends where position > $2
   ) marked where selected or position % 1000 < count or position = (select max(position) from perdure_log.appends)`,
  "position",
);

const CONTINUES = `
  select coalesce((select revision from perdure_log.appends where stream = name collate "C" order by revision desc limit 1), -1) > known as continues
  from unnest($1::text[], $2::int[]) with ordinality given (name, known, number) order by number`;

/** A stub has no type, and counts as no event. An append's rows end where it does, so none is cut in two. */
const TRUNCATE = `
  with given (name, last) as (select * from unnest($1::text[], $2::int[])),
  deleted as (delete from perdure_log.appends using given where stream = name collate "C" and revision < last and position <= $3)
  update perdure_log.appends set types = '', headers = '', content = null, count = 0
  from given where stream = name collate "C" and revision = last and position <= $3 and count > 0`;

const REMOVE = `
  delete from perdure_log.appends
  where stream = any(array(select stream from perdure_log.appends where stream = any($1) and position < $2))`;

/** It is also the id of the log in that database. */
export async function databaseId(database: Database): Promise<string> {
  const [identity] = await database.query<{ id: string }>("select id from perdure_log.identity");
  if (!identity) throw new Error("perdure_log.identity is empty. Restore it from a backup.");
  return identity.id;
}

export class PostgresEventStore implements EventStore, HotRemoval {
  private readonly commits: GroupCommit;
  private readonly subscriptions: Subscriptions;

  private constructor(
    readonly logId: string,
    private readonly database: Database,
    bus: Bus,
  ) {
    this.commits = new GroupCommit(database);
    this.subscriptions = new Subscriptions(this, bus);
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
    const first = Number(serial) - events.length + 1;
    this.subscriptions.tell(
      events.map(({ id, type, header, hash, content, mac, source }, index) => {
        const [position, revision] = [toPosition(first + index), expectedRevision + 1 + index];
        return { position, stream, revision, id, type, hash, header, content, mac, source, folded: undefined };
      }),
    );
    return toPosition(serial);
  }

  read(stream: string, from: number, limit: number): Promise<StoredEvent[]> {
    return this.page(
      limit,
      (last) =>
        this.database.query(limit === 1 ? STREAM_EVENT : STREAM_PAGE, [limit, stream, last ? last.revision + 1 : from]),
      ({ revision }) => revision >= from,
    );
  }

  readLocations(after: Position, limit: number): Promise<EventLocation[]> {
    return this.database
      .query<EventLocation>(
        `select ${LAST_EVENT} from perdure_log.appends where position > $1 order by position limit $2`,
        [after || "0", limit],
      )
      .then((rows) => rows.map((row) => ({ ...row, position: toPosition(row.position) })));
  }

  readAll(after: Position, limit: number, selection?: Selection): Promise<StoredEvent[]> {
    const { index = -1, count = 1 } = selection?.partition ?? {};
    const [text, values] = selection ? [SELECTED_PAGE, [selection.types, index, count]] : [LOG_PAGE, []];
    return this.page(
      limit,
      (last) => this.database.query(text, [limit, last?.position ?? (after || BEFORE_ALL), ...values]),
      ({ position }) => position > after,
    );
  }

  /** A short page means the end to its reader. No hash covers a row's count or size, so those alone never cut one short. */
  private async page(
    limit: number,
    rowsAfter: (last?: AppendRow) => Promise<(AppendRow & { found?: number })[]>,
    isWanted: (event: StoredEvent) => boolean,
  ): Promise<StoredEvent[]> {
    let events: StoredEvent[] = [];
    for (let rows = await rowsAfter(); ; rows = await rowsAfter(rows.at(-1))) {
      const read = rows.flatMap((row) => (row.stream === "" ? placeholderAt(toPosition(row.position)) : eventsIn(row)));
      events = events.concat(read.filter(isWanted));
      if (isFullPage(events, limit) || rows.length >= (rows[0]?.found ?? 0)) return firstPage(events, limit);
    }
  }

  async continuesPast(events: readonly EventRef[]): Promise<boolean[]> {
    const values = [events.map(({ stream }) => stream), events.map(({ revision }) => revision)];
    return (await this.database.query<{ continues: boolean }>(CONTINUES, values)).map(({ continues }) => continues);
  }

  async truncate(lasts: readonly EventRef[], upTo: Position): Promise<void> {
    const values = [lasts.map(({ stream }) => stream), lasts.map(({ revision }) => revision), upTo];
    await this.database.query(TRUNCATE, values, { slow: true, byIndex: true });
  }

  async remove(streams: readonly string[], before: Position): Promise<void> {
    await this.database.query(REMOVE, [streams, before], { slow: true, byIndex: true });
  }

  subscribe(after: Position, signal: AbortSignal, selection?: Selection): AsyncGenerator<StoredEvent[]> {
    return this.subscriptions.follow(after, signal, selection);
  }

  async head(): Promise<Position> {
    const [row] = await this.database.query<{ head: string | null }>(
      "select max(position) as head from perdure_log.appends",
    );
    return row?.head ? toPosition(row.head) : START;
  }
}
