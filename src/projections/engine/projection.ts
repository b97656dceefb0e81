import type { Catalog } from "../../domain/log/event-type.ts";
import { type Logged, peekEvent } from "../../runtime/log/encoding.ts";
import type { StoredEvent } from "../../runtime/log/event-store.ts";
import type { Log } from "../../runtime/log/log.ts";
import type { TaskChange } from "../../runtime/task/changes.ts";

export const LIVE_SCHEMA = "perdure_read";

/** Statements sent together are one transaction, so this lock lets one process at a time change the tables. */
export const LOCK_TABLES = "select pg_advisory_xact_lock(hashtext('perdure'), hashtext('read models'))";

export function isMissingTable(error: unknown): boolean {
  return error instanceof Error && "code" in error && (error.code === "42P01" || error.code === "3F000");
}

/** Whether a query has met a table that is not there yet, or is still of an earlier version. */
export function isNotBuilt(error: unknown): boolean {
  return isMissingTable(error) || (error instanceof Error && "code" in error && error.code === "42703");
}

/** Leaves room in each page for new versions of its rows, which then need no new entries in the indexes. */
export const OFTEN_UPDATED = "with (fillfactor = 60)";

/** The index by which a tenant's rows are listed. It costs nothing where there are no tenants. */
export const tenantIndex = (...columns: string[]): string =>
  `(${["tenant", ...columns].join(", ")}) where tenant is not null`;

/** An `ofStreams` for a column that holds what follows this prefix in the name of a row's stream. */
export const namedBy =
  (column: string, prefix: string) =>
  (streams: string): string =>
    `${column} = any(array(select substr(stream, ${prefix.length + 1}) from unnest(${streams}) stream where starts_with(stream, '${prefix}')))`;

/**
 * The tables of a group advance together, and no group waits for another. `paceMs` is the least time between two batches
 * while no query waits, since fewer and larger ones cost far less. After `idleMs` with no event, a leader checks that it can still read the log.
 * Neighbours in this list go to different processes first.
 */
export const GROUPS = {
  queue: { paceMs: 50, idleMs: 1000 },
  audit: { paceMs: 250, idleMs: 5000 },
  tasks: { paceMs: 250, idleMs: 5000 },
  general: { paceMs: 50, idleMs: 5000 },
};
export type GroupName = keyof typeof GROUPS;

/** Topics of the bus. */
export const HINTS = {
  /** Its payload is the position that a query waits for. */
  awaited: (group: GroupName) => `a query waits for ${group}`,
  advanced: (group: GroupName) => `${group} advanced`,
  swapped: "read models swapped",
  damaged: "a stream was set aside",
};

export type Row = Record<string, unknown>;

export interface Packing {
  /** Columns that hardly vary within a stream. A pack has one value of each, as it has of `stream` and `tenant`. */
  shared: string[];
  /** What packs are looked up by, with `hasKey`. Each is SQL that gives a row's text, or a set of texts. */
  keys: Record<string, string>;
  /** A column of times. A pack has their range in `time_min` and `time_max`. */
  time?: string;
  /** Which rows are packed, in SQL. Default: all. It must leave out those that end users can see. */
  only?: string;
  /** More indexes of the packs. */
  indexes?: string[];
}

export interface Rows {
  upsert: Row[];
  remove?: string[];
  /** The streams whose earlier rows these may change. Any packs of theirs become ordinary rows again first. */
  updates?: string[];
  /** Subjects whose keys have been destroyed. */
  erased?: string[];
  /** A topic to publish once the rows are written. */
  hint?: string | undefined;
}

/**
 * One table that is a fold of the log. Several processes may write it, each from its own share of the streams. So a row
 * comes from one stream, or else each of its columns is `summed` or `greatest`, or comes from one stream.
 */
export interface Projection {
  /** Also the table's name. */
  name: string;
  group: GroupName;
  /** Goes up with any change to the table or its rows. The table is then rebuilt beside the old one. */
  version: number;
  /**
   * SQL types by name. The first column is the key, which must differ between tenants. By convention, `place` holds the
   * log position that orders rows. Every table also gets the column `tenant`, which the engine fills and filters by.
   */
  columns: Record<string, string>;
  /** Columns that keep the value they were inserted with. */
  fixed: string[];
  /** Whether a row gives only what has changed, so that a null keeps the value. */
  partial?: boolean;
  /** Whether no row is ever given twice. */
  appendOnly?: boolean;
  /** The statement that drops what was taken from the content of erased owners. `refs` is an array of them in SQL. */
  purge?(table: string, refs: string): string;
  /** The stream that a row comes from, in SQL. With it, the rows of a stream that is damaged or disposed of are dropped. */
  streamOf?: string;
  /**
   * Which rows go with these streams when they are disposed of, in SQL, where `streamOf` is lacking or would need a scan.
   * `streams` is an array of them.
   */
  ofStreams?(streams: string, table: string): string;
  /** The stream whose events give all the rows, if `ofStreams` goes by other streams, which the rows only name. */
  fedBy?: string;
  /** With this and `streamOf`, the rows of archived streams are packed. Only `listing`, `grouped` and `allRows` see those. */
  packing?: Packing;
  /**
   * Which of the rows with their `subject_ref` end users see, in SQL. `agents` is an array of those that they may use.
   * Without this, they see no row.
   */
  ofUser?(agents: string): string;
  /** Columns to which a row adds. */
  summed?: string[];
  /** Columns that keep the greatest value. */
  greatest?: string[];
  /** What follows `create table <table> (<columns>)`. */
  storage?: string;
  /** What follows `create index on <table>`. */
  indexes: string[];
  /** Each key at most once. All the events are one tenant's, and `others` are those of streams that are not a task's. */
  apply(
    changes: readonly TaskChange[],
    others: readonly StoredEvent[],
    log: Log,
    tenantRef: string | null,
  ): Rows | Promise<Rows>;
}

export function keyOf(columns: Projection["columns"]): string | undefined {
  return Object.keys(columns)[0];
}

/**
 * Whether to let timers and sockets be served before this event of a batch, so that a projector on a busy machine keeps
 * its lease. This process's own events are too cheap to need that.
 */
export const endsSlice = (index: number, { source }: StoredEvent): boolean => index % 500 === 499 && !source;

/** Those of the events that are in the catalog, without their content. */
export function eventsAmong<C extends Catalog>(catalog: C, events: readonly StoredEvent[]): Logged<C>[] {
  return events.filter(({ type }) => Object.hasOwn(catalog, type)).map((stored) => peekEvent(catalog, stored));
}

/** One row for each key, which is a row's first field. Later values win. */
export function mergedRows(rows: Row[]): Row[] {
  const merged = new Map<unknown, Row>();
  for (const row of rows) {
    const [key] = Object.values(row);
    merged.set(key, { ...merged.get(key), ...row });
  }
  return [...merged.values()];
}

/** Without the fields that have their usual values, which `withUsual` puts back. */
export function withoutUsual(fields: object, usual: Row): Row {
  const unusual: Row = {};
  for (const [field, value] of Object.entries(fields)) if (value !== usual[field]) unusual[field] = value;
  return unusual;
}

/** A column that `withoutUsual` has filled, whole again, in SQL. */
export const withUsual = (column: string, usual: Row): string => `'${JSON.stringify(usual)}'::jsonb || ${column}`;

/** JSON that Postgres accepts. NUL and lone surrogates, which the log keeps, become U+FFFD in read models. */
export function cleanJson(value: unknown): string {
  const text = JSON.stringify(value);
  if (!text.includes("\\u")) return text;
  return text.replace(/\\(?:\\|u0000|ud[89a-f][0-9a-f]{2})/g, (found) => (found === "\\\\" ? found : "\uFFFD"));
}

export function cleanText(text: string): string {
  return text.toWellFormed().replaceAll("\0", "\uFFFD");
}
