import type { ArchiveTotals, Directory, Horizon, ListedSegment } from "../../../runtime/archive/ports.ts";
import type { Sql } from "../../../runtime/core/sql.ts";
import { type Position, START } from "../../../runtime/log/event-store.ts";

/** A row of `segments` as a `ListedSegment`. */
export const LISTED = `summary || jsonb_build_object('number', number, 'disposedBy', disposed_by) as segment`;

export async function listedSegments(sql: Sql, rest: string, values: unknown[] = []): Promise<ListedSegment[]> {
  const text = `select ${LISTED} from perdure_ops.archive_segments ${rest}`;
  return (await sql.query<{ segment: ListedSegment }>(text, values)).map(({ segment }) => segment);
}

/** Each change is one statement, which does nothing unless it moves the directory on from the revision before. */
const moved = (also = "") =>
  `moved as (update perdure_ops.archive_state set revision = $3 ${also} where log = $1 and revision = $2 returning 1)`;

const ARCHIVED = `
  with ${moved(", archived = case when $5 then greatest(archived, $4::jsonb ->> 'last') else archived end")},
  listed as (
    insert into perdure_ops.archive_segments (number, id, summary, first, last, is_current, finished)
    select $3, $4 ->> 'segment', $4, $4 ->> 'first', $4 ->> 'last', $5, not $5 from moved returning is_current
  ),
  found as (
    insert into perdure_ops.archive_pieces
    select piece ->> 0, (piece ->> 2)::int, $3, (piece ->> 1)::int from listed, jsonb_array_elements($6) piece
    where is_current returning stream
  ),
  needed as (insert into perdure_ops.archive_needs select unnest($7::text[]), $3 from listed where is_current),
  hurried as (update perdure_ops.archive_candidates set at = 0 from listed where stream = any($7) and is_current),
  uploaded as (delete from perdure_ops.archive_uploads using listed where segment = $4 ->> 'segment')
  delete from perdure_ops.archive_candidates where stream = any(array(select stream from found))`;

const DISPOSED = `
  with ${moved(", disposed = $4")},
  gone as (
    update perdure_ops.archive_segments set disposed_by = $3, finished = false from moved where id = $5 returning number
  ),
  released as (delete from perdure_ops.archive_needs where segment in (select number from gone))
  insert into perdure_ops.archive_disposals select unnest($6::text[]), $3, $4 from moved
  on conflict (stream) do update set revision = excluded.revision, position = excluded.position`;

const PIECES = "perdure_ops.archive_pieces join perdure_ops.archive_segments on number = segment";

const TOTALS = `
  select count(*) filter (where kept)::int as segments,
    coalesce(sum((summary -> 'streams')::float8) filter (where kept), 0) as streams,
    coalesce(sum((summary -> 'events')::float8) filter (where kept), 0) as events,
    coalesce(sum((summary -> 'bytes')::float8) filter (where kept), 0) as bytes,
    min(summary ->> 'newestAt') filter (where kept and summary ->> 'kind' <> 'seals') as "oldestAt",
    count(disposed_by)::int as "disposedSegments",
    coalesce(sum((summary -> 'events')::float8) filter (where not kept and is_current), 0) as "disposedEvents"
  from perdure_ops.archive_segments, lateral (select is_current and disposed_by is null as kept) marked`;

/** Empties the directory, which is then built again from the log. */
export async function resetDirectory(sql: Sql): Promise<void> {
  await sql.query(`
    truncate perdure_ops.archive_segments, perdure_ops.archive_pieces, perdure_ops.archive_needs, perdure_ops.archive_disposals,
      perdure_ops.archive_candidates, perdure_ops.archive_uploads;
    update perdure_ops.archive_state set log = '', revision = -1, archived = '', disposed = '', scanned = ''`);
}

export function postgresDirectory(sql: Sql, logId: string): Directory {
  const query = <Row>(text: string, values: unknown[]) => sql.query<Row>(text, values, { byIndex: true });
  return {
    async revision() {
      const [state] = await sql.query<{ log: string; revision: number }>(
        "select log, revision from perdure_ops.archive_state",
      );
      if (state?.log === logId) return state.revision;
      if (state?.log) await resetDirectory(sql);
      await sql.query("update perdure_ops.archive_state set log = $1", [logId]);
      return -1;
    },

    async apply({ follows, revision, position, archived, disposed }) {
      const step = [logId, follows, revision];
      if (archived) {
        const { pieces, needs, owners: _owners, ...summary } = archived;
        await query(ARCHIVED, [...step, summary, summary.logId === logId, JSON.stringify(pieces), needs]);
      } else if (disposed) await query(DISPOSED, [...step, position, disposed.segment, disposed.streams]);
      else await sql.query(`with ${moved()} select`, step);
    },

    async horizon() {
      const text = "select archived, disposed from perdure_ops.archive_state where log = $1";
      const [found] = await sql.query<Horizon>(text, [logId], { name: "archive horizon" });
      return found ?? { archived: START, disposed: START };
    },

    async pieceAt({ stream, revision }) {
      const text = `select ${LISTED}, first_revision as from, last_revision as to from ${PIECES}
        where stream = $1 and last_revision >= $2::bigint and disposed_by is null order by last_revision limit 1`;
      type Found = { segment: ListedSegment; from: number; to: number };
      return (await sql.query<Found>(text, [stream, revision], { byIndex: true, name: "archived piece" }))[0];
    },

    async archivedUpTo(streams) {
      const text = `select stream, max(last_revision) as last from ${PIECES}
        where stream = any($1) and disposed_by is null group by stream`;
      const rows = await query<{ stream: string; last: number }>(text, [streams]);
      return new Map(rows.map(({ stream, last }) => [stream, last]));
    },

    overlapping: (after, upTo) =>
      listedSegments(
        sql,
        "where is_current and disposed_by is null and last > $1 and ($2::text is null or first <= $2) order by first",
        [after, upTo],
      ),

    async disposalsOf(streams) {
      type Found = { stream: string; revision: number; position: Position };
      const rows = await query<Found>("select * from perdure_ops.archive_disposals where stream = any($1)", [streams]);
      return new Map(rows.map((row) => [row.stream, row]));
    },

    async use(stream, now) {
      const text = `update perdure_ops.archive_segments set used_ms = case when closed then used_ms else greatest(used_ms, $2) end
        where number = any(array(select segment from perdure_ops.archive_pieces where stream = $1))
        returning closed or disposed_by is not null as going`;
      const found = await query<{ going: boolean }>(text, [stream, now]);
      return found.length === 0 ? "hot" : found.some(({ going }) => going) ? "going" : "archived";
    },

    isDisposed: async (id) => (await listedSegments(sql, "where id = $1 and disposed_by is not null", [id])).length > 0,

    totals: async () => (await sql.query<ArchiveTotals>(TOTALS))[0] as ArchiveTotals,
  };
}
