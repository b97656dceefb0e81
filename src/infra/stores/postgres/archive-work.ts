import { isoTime } from "../../../domain/core/time.ts";
import { taskIdOf } from "../../../domain/log/streams.ts";
import type { ArchiveLocation, ArchiveWork, Candidate, Upload } from "../../../runtime/archive/ports.ts";
import type { Sql } from "../../../runtime/core/sql.ts";
import { START } from "../../../runtime/log/event-store.ts";
import { listedSegments } from "./archive-directory.ts";

const LIVE = "(select id from perdure_ops.live_processes)";

const TAKE_TURN = `
  update perdure_ops.archive_state set turn = $1, turn_until = now() + interval '2 minutes'
  where turn is null or turn = $1 or turn_until < now() or turn not in ${LIVE} returning 1`;

/** An upload that was about to be logged at some revision can still be, until another event has taken that revision. */
const ABANDON = `
  update perdure_ops.archive_uploads set abandoned = true
  where abandoned or revision <= (select revision from perdure_ops.archive_state)
    or revision is null and (process = $1 or process not in ${LIVE})
  returning segment, locked_until_ms as "lockedUntil"`;

const DROP_LEFTOVERS = `
  with pieces as (delete from perdure_ops.archive_pieces where segment = $1),
    snapshots as (delete from perdure_ops.folds where task_id = any($2))
  delete from perdure_files.holdings
  where (id, owner_ref) in (select id collate "C", ref from unnest($3::text[], $4::text[]) given (id, ref)) and expires_ms is null`;

/** For commands that run without the config. */
export async function rememberLocation(sql: Sql, location: ArchiveLocation): Promise<void> {
  await sql.query("update perdure_ops.archive_state set location = $1 where location is distinct from $1", [location]);
}

export async function rememberedLocation(sql: Sql): Promise<ArchiveLocation | undefined> {
  const [state] = await sql.query<{ location: ArchiveLocation | null }>(
    "select location from perdure_ops.archive_state",
  );
  return state?.location ?? undefined;
}

export function postgresArchiveWork(sql: Sql): ArchiveWork {
  const run = async (text: string, ...values: unknown[]) => void (await sql.query(text, values, { byIndex: true }));
  const changes = async (text: string, ...values: unknown[]) => (await sql.query(text, values)).length > 0;
  return {
    async takeTurn(process, location) {
      await rememberLocation(sql, location);
      return changes(TAKE_TURN, process);
    },
    endTurn: (process) => run("update perdure_ops.archive_state set turn = null where turn = $1", process),

    scanned: async () =>
      (await sql.query<{ scanned: string }>("select scanned from perdure_ops.archive_state"))[0]?.scanned ?? START,
    addCandidates: (found, scanned) =>
      run(
        `with moved as (update perdure_ops.archive_state set scanned = greatest(scanned, $2))
         insert into perdure_ops.archive_candidates
         select * from jsonb_to_recordset($1) as found (position text, stream text, at float8) on conflict do nothing`,
        JSON.stringify(found),
        scanned,
      ),
    candidates: (upTo, after, limit) =>
      sql.query<Candidate>(
        "select * from perdure_ops.archive_candidates where position > $2 and at <= $1 order by position limit $3",
        [upTo, after, limit],
      ),
    postpone: (stream, at) => run("update perdure_ops.archive_candidates set at = $2 where stream = $1", stream, at),
    forget: (streams) => run("delete from perdure_ops.archive_candidates where stream = any($1)", streams),

    beginUpload: ({ segment, lockedUntil }, process) =>
      run("insert into perdure_ops.archive_uploads values ($1, $2, $3)", segment, process, lockedUntil),
    commitUpload: (segment, revision) =>
      changes(
        "update perdure_ops.archive_uploads set revision = $2 where segment = $1 and not abandoned returning 1",
        segment,
        revision,
      ),
    abandonUploads: (process) => sql.query<Upload>(ABANDON, [process]),
    endUpload: (segment) => run("delete from perdure_ops.archive_uploads where segment = $1", segment),

    latest: (limit) =>
      listedSegments(sql, "where is_current and disposed_by is null order by number desc limit $1", [limit]),
    unfinished: () => listedSegments(sql, "where not finished order by number"),
    finish: ({ number, disposedBy }) =>
      run(
        "update perdure_ops.archive_segments set finished = true where number = $1 and disposed_by is not distinct from $2",
        number,
        disposedBy,
      ),

    expired: (before) =>
      listedSegments(
        sql,
        `where disposed_by is null and summary ->> 'newestAt' <= $1 collate "C" and used_ms <= $2
           and (summary ->> 'kind' <> 'seals' or not is_current) order by number desc`,
        [isoTime(before), before],
      ),
    async needed(needs) {
      const text = "select distinct need from perdure_ops.archive_needs where need = any($1)";
      return (await sql.query<{ need: string }>(text, [needs], { byIndex: true })).map(({ need }) => need);
    },
    close: ({ number }, unusedSince) =>
      changes(
        "update perdure_ops.archive_segments set closed = true where number = $1 and used_ms <= $2 and disposed_by is null returning 1",
        number,
        unusedSince,
      ),
    reopen: () => run("update perdure_ops.archive_segments set closed = false where closed and disposed_by is null"),
    async dropLeftovers({ number }, streams, files) {
      const snapshots = streams.map((stream) => taskIdOf(stream) ?? stream);
      const values = [number, snapshots, files.map(({ id }) => id), files.map(({ ownerRef }) => ownerRef)];
      await sql.query(DROP_LEFTOVERS, values, { slow: true });
    },
  };
}
