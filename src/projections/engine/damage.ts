import type { Sql } from "../../runtime/core/sql.ts";
import type { Damage } from "../../runtime/log/damage.ts";
import { cleanJson, isMissingTable, LOCK_TABLES, type Projection } from "./projection.ts";

export const DAMAGE_TABLE = "damaged_streams";

/** `settled` says that no projector can still be writing rows of the stream. */
export const damageDefinition = (schema: string): string => `
  create table if not exists ${schema}.${DAMAGE_TABLE} (
    stream text collate "C" primary key, revision int not null, problem text not null, subject_refs text[],
    settled boolean not null default false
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

  names(): Promise<{ stream: string; settled: boolean }[]> {
    return this.query(`select stream, settled from ${this.table}`);
  }

  /** Says whether rows may be left to drop, also of a stream that someone else has just added. */
  async add(found: readonly Damage[]): Promise<boolean> {
    if (found.length === 0) return false;
    await this.query(
      `insert into ${this.table} select stream, greatest(0, least(revision, 2147483647)), problem, "subjectRefs"
        from json_to_recordset($1) given (stream text, revision numeric, problem text, "subjectRefs" text[])
        on conflict do nothing`,
      [cleanJson(found)],
    );
    return (await this.query(`select from ${this.table} where not settled limit 1`)).length > 0;
  }

  /** Deletes the rows of those that are not settled. The rows say first whom each is about, which an erasure needs. */
  async dropRows(projections: readonly Projection[]): Promise<void> {
    const { schema, table } = this;
    const ifThere = (name: string, statement: string) =>
      `if to_regclass('${schema}.${name}') is not null then ${statement}; end if;`;
    const noteSubjects = `update ${table} d set subject_refs = known.refs from (
      select stream, array_remove(array_agg(distinct subject_ref), null) as refs
      from ${schema}.events where stream = any(streams) group by stream
    ) known where d.stream = known.stream collate "C" and d.subject_refs is null`;
    const deletions = projections.flatMap(({ name, streamOf }) =>
      streamOf ? ifThere(name, `delete from ${schema}.${name} where (${streamOf}) = any(streams)`) : [],
    );
    await this.query(
      `${LOCK_TABLES}; do $$ declare streams text[] := array(select stream collate "default" from ${table} where not settled);
      begin ${ifThere("events", noteSubjects)} ${deletions.join(" ")} end $$`,
      undefined,
      true,
    );
  }

  /** The writer of the tables calls this between two batches. It gives the streams that were not settled before. */
  async settle(projections: readonly Projection[]): Promise<Damage[]> {
    const fresh = await this.query<Damage>(`select ${COLUMNS} from ${this.table} where not settled`);
    if (fresh.length === 0) return [];
    await this.dropRows(projections);
    await this.query(`update ${this.table} set settled = true where stream = any($1)`, [
      fresh.map(({ stream }) => stream),
    ]);
    return fresh;
  }

  /** The table is dropped only with its schema, and then there are no rows to leave out. */
  private query<Row>(text: string, values?: unknown[], slow = false): Promise<Row[]> {
    return this.sql
      .query<Row>(text, values, { slow })
      .catch((error) => (isMissingTable(error) ? [] : Promise.reject(error)));
  }
}
