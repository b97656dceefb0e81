import type { Sql } from "../../runtime/core/sql.ts";
import type { Damage } from "../../runtime/log/damage.ts";
import { isInPartition, UNSPLIT } from "../../runtime/log/selection.ts";
import { isPacked, packsOf } from "./packs.ts";
import { cleanJson, isMissingTable, LOCK_TABLES, type Projection } from "./projection.ts";

export const DAMAGE_TABLE = "damaged_streams";

export interface SetAside {
  stream: string;
  /** The tables to which no projector can still be writing rows of the stream. */
  settledIn: string[];
}

export const isUnsettled = ({ settledIn }: SetAside, projections: readonly Projection[]): boolean =>
  projections.some(({ name }) => !settledIn.includes(name));

export const damageDefinition = (schema: string): string => `
  create table if not exists ${schema}.${DAMAGE_TABLE} (
    stream text collate "C" primary key, revision int not null, problem text not null, subject_refs text[],
    settled_in text[] not null default '{}'
  )`;

const COLUMNS = `stream, revision, problem, subject_refs as "subjectRefs"`;
/** A stream whose subjects are unknown may be about anybody. */
const ABOUT =
  "($1::text is null or subject_refs is null or exists (select from unnest(subject_refs) ref where starts_with(ref, $1)))";

/** The streams that the tables of one schema leave out. */
export class DamagedStreams {
  private readonly table: string;

  constructor(
    private readonly sql: Sql,
    private readonly schema: string,
  ) {
    this.table = `${schema}.${DAMAGE_TABLE}`;
  }

  /** In the order of their names. With an owner, those that may be about it. */
  list(subjectRef?: string): Promise<Damage[]> {
    return this.query(`select ${COLUMNS} from ${this.table} where ${ABOUT} order by stream`, [subjectRef ?? null]);
  }

  async count(): Promise<number> {
    return (await this.query<{ count: number }>(`select count(*)::int from ${this.table}`))[0]?.count ?? 0;
  }

  names(): Promise<SetAside[]> {
    return this.query(`select stream, settled_in as "settledIn" from ${this.table}`);
  }

  async add(found: readonly Damage[]): Promise<void> {
    if (found.length === 0) return;
    await this.query(
      `insert into ${this.table} as known select distinct on (stream) stream, greatest(0, least(revision, 2147483647)), problem, "subjectRefs"
        from json_to_recordset($1) given (stream text, revision numeric, problem text, "subjectRefs" text[])
        order by stream, revision
        on conflict (stream) do update set subject_refs = excluded.subject_refs
        where known.subject_refs is null and excluded.subject_refs is not null`,
      [cleanJson(found)],
    );
  }

  /** For streams that have left the log, whose names may be used again. */
  async forget(streams: readonly string[]): Promise<void> {
    await this.query(`delete from ${this.table} where stream = any($1)`, [streams]);
  }

  /** Deletes the rows of those that are not settled. The rows say first whom each is about, which an erasure needs. */
  async dropRows(projections: readonly Projection[]): Promise<void> {
    const { schema, table } = this;
    const names = projections.map(({ name }) => name);
    // A table of an earlier version may lack the column, and is about to be replaced.
    const ifThere = (name: string, statement: string) =>
      `if to_regclass('${schema}.${name}') is not null then begin ${statement}; exception when undefined_column then end; end if;`;
    const noteSubjects = (name: string) => `update ${table} d set subject_refs = known.refs from (
      select stream, array_remove(array_agg(distinct subject_ref), null) as refs
      from ${schema}.${name} where stream = any(streams) group by stream
    ) known where d.stream = known.stream collate "C" and d.subject_refs is null`;
    const notes = (names.includes("events") ? ["events", packsOf({ name: "events" })] : []).map((name) =>
      ifThere(name, noteSubjects(name)),
    );
    const deletion = (name: string, stream: string) =>
      ifThere(name, `delete from ${schema}.${name} where (${stream}) = any(streams)`);
    const deletions = [
      ...projections.flatMap(({ name, streamOf }) => (streamOf ? deletion(name, streamOf) : [])),
      ...projections.filter(isPacked).map((projection) => deletion(packsOf(projection), "stream")),
    ];
    await this.query(
      `${LOCK_TABLES}; do $$ declare streams text[] := array(select stream collate "default" from ${table} where not settled_in @> '{${names}}');
      begin ${[...notes, ...deletions].join(" ")} end $$`,
      undefined,
      true,
    );
  }

  /** The writer of a partition of these tables calls this between two batches. It gives the streams that were news to all. */
  async settle(projections: readonly Projection[], partition = UNSPLIT): Promise<Damage[]> {
    const open = (await this.names()).filter(
      (each) => isInPartition(each.stream, partition) && isUnsettled(each, projections),
    );
    if (open.length === 0) return [];
    await this.dropRows(projections);
    const settled = await this.query<Damage & { isFirst: boolean }>(
      `update ${this.table} set settled_in = settled_in || $2 where stream = any($1) and not settled_in @> $2
       returning ${COLUMNS}, settled_in = $2 as "isFirst"`,
      [open.map(({ stream }) => stream), projections.map(({ name }) => name)],
    );
    return settled.filter(({ isFirst }) => isFirst);
  }

  /** The table is dropped only with its schema, and then there are no rows to leave out. */
  private query<Row>(text: string, values?: unknown[], slow = false): Promise<Row[]> {
    return this.sql
      .query<Row>(text, values, { slow })
      .catch((error) => (isMissingTable(error) ? [] : Promise.reject(error)));
  }
}
