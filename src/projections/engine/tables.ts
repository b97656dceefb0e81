import { PerdureError } from "../../domain/core/errors.ts";
import type { Sql } from "../../runtime/core/sql.ts";
import type { Position } from "../../runtime/log/event-store.ts";
import type { Partition } from "../../runtime/log/selection.ts";
import { advance, NO_FLUSH } from "./advance.ts";
import type { ArchiveChange } from "./archive-changes.ts";
import { DAMAGE_TABLE, DamagedStreams, damageDefinition } from "./damage.ts";
import { isPacked, packsDefinition, packsOf, tablesOf } from "./packs.ts";
import type { Cursor } from "./pass.ts";
import {
  cleanText,
  isMissingTable,
  keyOf,
  LIVE_SCHEMA,
  LOCK_TABLES,
  type Projection,
  type Rows,
} from "./projection.ts";

const SHADOW_SCHEMA = "perdure_read_next";
/** What the names of the schemas of deep checks begin with. */
export const CHECK_SCHEMA = "perdure_read_check";

export interface Progress {
  version: number;
  /** The id of the log that the positions belong to. */
  log: string;
  /** How far each partition has come. */
  positions: Position[];
  /** That of the partition which is furthest behind. */
  position: Position;
  /** Why the projection stopped there, if it did. */
  problem: string | null;
}

/** The projections' tables in one schema, each with the position that it has reached. */
export class Tables {
  readonly damaged: DamagedStreams;

  private constructor(
    private readonly sql: Sql,
    private readonly logId: string,
    private readonly schema: string,
  ) {
    if (!/^\w*$/.test(logId)) throw new Error("A log's id holds only letters and digits.");
    this.damaged = new DamagedStreams(sql, schema);
  }

  static live(sql: Sql, logId: string): Tables {
    return new Tables(sql, logId, LIVE_SCHEMA);
  }

  /** Where a table is built before it takes the place of the live one. */
  static shadow(sql: Sql, logId: string): Tables {
    return new Tables(sql, logId, SHADOW_SCHEMA);
  }

  static aside(sql: Sql, logId: string, schema: string): Tables {
    return new Tables(sql, logId, schema);
  }

  /** Creates the tables if there are none, and refuses tables that were built from another log. */
  async open(projections: readonly Projection[]): Promise<Map<string, Progress>> {
    if (projections.length > 0) {
      if ((await this.progress()).size === 0) await this.create(projections);
      const lacksDamageTable = `select where to_regclass('${this.schema}.${DAMAGE_TABLE}') is null`;
      if ((await this.sql.query(lacksDamageTable)).length > 0) await this.create([]);
    }
    const progress = await this.progress();
    const foreign = [...progress.values()].find(({ log }) => log !== this.logId);
    if (!foreign) return progress;
    throw new PerdureError(
      "CONFLICT",
      [
        `The read models in this database belong to the log ${foreign.log}, but the log in use is ${this.logId}.`,
        "If that is a mistake, correct EVENTSTORE_URL (unset, the log is in Postgres).",
        'To take the events along, run "perdure migrate-log --to <new store>" with EVENTSTORE_URL as it was before.',
        'To leave them behind, stop every server and start once with "perdure serve --reset-read-models".',
      ].join("\n"),
    );
  }

  /** Replaces all tables with empty ones that belong to this log, in one step. */
  reset(projections: readonly Projection[]): Promise<void> {
    return this.create(projections, `drop schema if exists ${LIVE_SCHEMA}, ${SHADOW_SCHEMA} cascade`);
  }

  /** Records why a projection stopped, and says whether that is new. The table's next advance clears it. */
  async report({ name }: Projection, { index }: Partition, problem: string): Promise<boolean> {
    const text = `update ${this.schema}.positions set problem = $3 where name = $1 and partition = $2 and problem is distinct from $3 returning 1`;
    return (await this.sql.query(text, [name, index, cleanText(problem)])).length > 0;
  }

  /** The progress of each table that exists. */
  async progress(table = "positions"): Promise<Map<string, Progress>> {
    const rows = await this.sql
      .query<Omit<Progress, "positions"> & { name: string }>(
        `select * from ${this.schema}.${table} where to_regclass('${this.schema}.' || name) is not null order by partition`,
        [],
      )
      .catch((error) => (isMissingTable(error) ? [] : Promise.reject(error)));
    const progress = new Map<string, Progress>();
    for (const { name, version, log, position, problem } of rows) {
      const found = progress.get(name) ?? { version, log, position, problem, positions: [] };
      found.positions.push(position);
      if (position < found.position) found.position = position;
      found.problem ??= problem;
      progress.set(name, found);
    }
    return progress;
  }

  /** Gives a table that many partitions, if those that it has all stand at one position. No row moves. */
  async split({ name }: Projection, count: number): Promise<void> {
    const own = `${this.schema}.positions where name = '${name}'`;
    await this.sql.query(`do $$ declare kept record; begin
      perform from ${own} order by partition for update;
      if (select count(distinct position) from ${own}) = 1 then
        select * into kept from ${own};
        delete from ${own};
        insert into ${this.schema}.positions
        select kept.name, kept.version, kept.log, kept.position, null, number, ${count} from generate_series(0, ${count - 1}) number;
      end if;
    end $$`);
  }

  /** Makes empty tables. One that is there at its present version is kept as it is. */
  async create(projections: readonly Projection[], first = "select"): Promise<void> {
    const steps = projections.map((projection) => {
      const { name, version, columns, indexes, storage = "" } = projection;
      const table = `${this.schema}.${name}`;
      const definitions = Object.entries({ ...columns, tenant: "text" }).map(([column, type]) => `${column} ${type}`);
      return `
        if to_regclass('${table}') is null
           or not exists (select from ${this.schema}.positions where name = '${name}' and version = ${version}) then
          drop table if exists ${table}, ${this.schema}.${packsOf(projection)};
          create table ${table} (${definitions.join(", ")}, primary key (${keyOf(columns)})) ${storage};
          ${indexes.map((index) => `create index on ${table} ${index};`).join("\n")}
          ${isPacked(projection) ? packsDefinition(this.schema, projection) : ""}
          delete from ${this.schema}.positions where name = '${name}';
          insert into ${this.schema}.positions values ('${name}', ${version}, '${this.logId}', '');
        end if;`;
    });
    await this.sql.query(
      `${LOCK_TABLES}; ${first}; ${schemaDefinition(this.schema)}; do $$ begin ${steps.join("")} end $$`,
    );
  }

  /** Writes the rows and moves the position, if that is still where the cursor has it. */
  advance(cursor: Cursor, to: Position, rows: Rows, change?: ArchiveChange): Promise<boolean> {
    return advance({ sql: this.sql, logId: this.logId, schema: this.schema }, cursor, to, rows, change);
  }

  /** Moves one partition's positions of tables that got no rows, all in one statement. Gives the names of those that it moved. */
  async skip(cursors: readonly Cursor[], to: Position): Promise<string[]> {
    const moved = await this.sql.query<{ name: string }>(
      `update ${this.schema}.positions set position = $4, problem = null where partition = $6 and name in (
        select name from ${this.schema}.positions
        where log = $5 and partition = $6 and partitions = $7 and (name, version, position) in (select * from unnest($1::text[], $2::int[], $3::text[]))
        order by name for update
      ) returning name, ${NO_FLUSH}`,
      [
        cursors.map(({ projection }) => projection.name),
        cursors.map(({ projection }) => projection.version),
        cursors.map(({ position }) => position),
        to,
        this.logId,
        cursors[0]?.partition.index,
        cursors[0]?.partition.count,
      ],
      { name: this.schema === LIVE_SCHEMA ? "skip" : undefined },
    );
    return moved.map(({ name }) => name);
  }

  /**
   * Puts these tables in the place of the live ones, all at once. One that another process has promoted is skipped, and
   * so is one that is behind its cursor, since a later rebuild has begun it anew. Positions hold only digits and dots.
   * A stream stops being set aside only if `all` the tables are replaced, since any other would still lack its rows.
   */
  async promote(cursors: readonly Cursor[], all = Infinity): Promise<void> {
    const steps = cursors.map(
      ({ projection, projection: { name }, position }) => `
        if to_regclass('${this.schema}.${name}') is not null then
          if exists (select from ${this.schema}.positions where name = '${name}' and position collate "C" >= '${position}') then
            drop table if exists ${LIVE_SCHEMA}.${name}, ${LIVE_SCHEMA}.${packsOf(projection)};
            ${tablesOf(projection)
              .map((table) => `alter table ${this.schema}.${table} set schema ${LIVE_SCHEMA};`)
              .join("\n")}
            delete from ${LIVE_SCHEMA}.positions where name = '${name}';
            with taken as (delete from ${this.schema}.positions where name = '${name}' returning *)
            insert into ${LIVE_SCHEMA}.positions select * from taken;
            promoted := promoted + 1;
          end if;
        end if;`,
    );
    const damage = `
      if promoted > 0 then
        ${cursors.length === all ? `delete from ${LIVE_SCHEMA}.${DAMAGE_TABLE} where promoted = ${all};` : ""}
        insert into ${LIVE_SCHEMA}.${DAMAGE_TABLE} as known select stream, revision, problem, subject_refs from ${this.schema}.${DAMAGE_TABLE}
        on conflict (stream) do update set settled_in = '{}', subject_refs = coalesce(known.subject_refs, excluded.subject_refs);
      end if;
      delete from ${this.schema}.${DAMAGE_TABLE} where not exists (select from ${this.schema}.positions);`;
    await this.sql.query(
      `${LOCK_TABLES}; ${schemaDefinition(LIVE_SCHEMA)}; ${schemaDefinition(this.schema)};
      do $$ declare promoted int := 0; begin ${steps.join("")} ${damage} end $$`,
    );
  }
}

/** Drops the schemas of a rebuild or a deep check, which may have been cut off and would keep old rows for good. */
export async function dropSideSchemas(sql: Sql): Promise<void> {
  const found = await sql.query<{ name: string }>(
    `select nspname as name from pg_namespace where nspname ~ '^(${SHADOW_SCHEMA}|${CHECK_SCHEMA}_[a-z0-9]*)$'`,
  );
  if (found.length > 0)
    await sql.query(`${LOCK_TABLES}; drop schema if exists ${found.map(({ name }) => name)} cascade`);
}

function schemaDefinition(schema: string): string {
  return `create schema if not exists ${schema};
    create table if not exists ${schema}.positions (
      name text, version int not null, log text not null, position text not null, problem text,
      partition int not null default 0, partitions int not null default 1, primary key (name, partition)
    ); ${damageDefinition(schema)}`;
}
