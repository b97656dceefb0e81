import type { Sql } from "../../runtime/core/sql.ts";
import type { Position } from "../../runtime/log/event-store.ts";
import { type ArchiveChange, changeClauses } from "./archive-changes.ts";
import { isPacked, packsOf, tablesOf, unpacking } from "./packs.ts";
import type { Cursor } from "./pass.ts";
import { cleanJson, keyOf, LIVE_SCHEMA, type Projection, type Rows } from "./projection.ts";

/** Rows and their position are lost together if Postgres crashes, and are then made again. */
export const NO_FLUSH = "set_config('synchronous_commit', 'off', true)";

const AT_CURSOR = "name = $1 and version = $2 and position = $3 and log = $4 and partition = $5 and partitions = $6";
const MOVED = "exists (select from moved)";

/**
 * Writes the rows and moves the position in one statement, if that is still where the cursor has it. No transaction stays
 * open between messages, so a projector that freezes holds no other up.
 */
export async function advance(
  { sql, logId, schema }: { sql: Sql; logId: string; schema: string },
  { projection, partition, position: from }: Cursor,
  to: Position,
  { upsert, remove = [], erased = [], updates = [] }: Rows,
  change?: ArchiveChange,
): Promise<boolean> {
  const table = `${schema}.${projection.name}`;
  // The purge needs no fence: it is right for any leader, and the rows below were made without the erased key.
  if (projection.purge && erased.length > 0)
    for (const name of tablesOf(projection))
      await sql.query(projection.purge(`${schema}.${name}`, "$1"), [erased], { slow: true });
  const cursor = [projection.name, projection.version, from, logId, partition.index, partition.count];
  const values: unknown[] = [...cursor];
  const bind = (value: unknown) => `$${values.push(value)}`;
  const key = keyOf(projection.columns);
  const assignments = Object.keys(projection.columns)
    .filter((column) => column !== key && !projection.fixed.includes(column))
    .map((column) => `${column} = ${updated(projection, column)}`);
  const mayUnpack = isPacked(projection) && !projection.appendOnly;
  // Packs are hardly ever in the way, so this statement only makes sure of that, and no other comes before it.
  const noPacks = mayUnpack
    ? `and not exists (select from ${schema}.${packsOf(projection)} where stream = any(${bind(updates)}))`
    : "";
  const clauses = [
    `moved as (update ${schema}.positions set position = ${bind(to)}, problem = null where ${AT_CURSOR} ${noPacks} returning 1)`,
    `written as (
      insert into ${table} as present select * from json_populate_recordset(null::${table}, ${bind(cleanJson(upsert))}) where ${MOVED}
      ${projection.appendOnly ? "" : `on conflict (${key}) do update set ${assignments.join(", ")}`}
    )`,
  ];
  if (remove.length > 0)
    clauses.push(`removed as (delete from ${table} where ${key} = any(${bind(remove)}) and ${MOVED})`);
  if (change) clauses.push(changeClauses(schema, projection, change, MOVED, bind));
  // A plan that scans a table must not outlive the table's growth.
  const name = schema === LIVE_SCHEMA && remove.length === 0 && !change ? `${table} ${projection.version}` : undefined;
  const write = async () =>
    (await sql.query(`with ${clauses.join(", ")} select ${NO_FLUSH} from moved`, values, { name, slow: !!change }))
      .length > 0;
  if (await write()) return true;
  if (!mayUnpack || updates.length === 0) return false;
  const inTheWay = `stream = any($7) and exists (select from ${schema}.positions where ${AT_CURSOR})`;
  await sql.query(unpacking(schema, projection, inTheWay), [...cursor, updates], { slow: true });
  return write();
}

function updated({ summed, greatest, partial }: Projection, column: string): string {
  if (greatest?.includes(column)) return `greatest(present.${column}, excluded.${column})`;
  if (summed?.includes(column)) return `present.${column} + excluded.${column}`;
  return partial ? `coalesce(excluded.${column}, present.${column})` : `excluded.${column}`;
}
