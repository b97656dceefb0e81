import type { Sql } from "../../runtime/core/sql.ts";
import { type Condition, whereOf } from "./conditions.ts";
import { type Packed, packsOf, SPAN, spanOf } from "./packs.ts";
import { LIVE_SCHEMA } from "./projection.ts";

const FIRST_PACKS = 16;
const GROWTH = 16;

/** What a list selects from a table that has packs. All of it is SQL. */
export interface PackedList {
  projection: Packed;
  conditions: Condition[];
  /** One more condition, which has no value. */
  reached: string;
  item: string;
  /** What follows `from` for the ordinary rows. */
  from: string;
  /** A subquery with the rows of the packs that meet `packs`, as far as `usedBy` names their columns. */
  packed(query: { packs: string; usedBy: string }): string;
  /** Whether a page is read in one statement, because each costs a scan anyway. */
  atOnce: boolean;
}

const FORWARD = {
  order: "",
  past: ">",
  within: "<=",
  near: "place_min",
  far: "place_max",
  last: "max",
  nearer: "least",
};
const BACKWARD = {
  order: "desc",
  past: "<",
  within: ">=",
  near: "place_max",
  far: "place_min",
  last: "min",
  nearer: "greatest",
};

/**
 * The ranges of packs overlap, so no index gives their rows in order. A page is therefore read in stretches. Each goes as
 * far as a number of packs have begun, or only as far as the ordinary rows fill the page, and unpacks what overlaps it. A
 * stretch is one statement, so it sees each row once, also while rows are being packed.
 */
export async function packedPage<T>(sql: Sql, list: PackedList, after: string, limit: number, newestFirst = false) {
  const page: { sortKey: string; item: T }[] = [];
  let packs = list.atOnce ? undefined : FIRST_PACKS + Math.floor(limit / GROWTH);
  for (let from: string | null = after; from !== null && page.length < limit; packs &&= packs * GROWTH) {
    const { text, values } = stretch(list, from, limit - page.length, packs, newestFirst);
    const rows: { sortKey: string | null; item: T; edge: string | null }[] = await sql.query(text, values);
    for (const { sortKey, item } of rows) if (sortKey !== null) page.push({ sortKey, item });
    from = rows[0]?.edge ?? null;
  }
  return page;
}

/** Gives at least one row. Its `edge` is where the stretch ends, if that is because of the number of packs. */
function stretch(list: PackedList, after: string, limit: number, packCount: number | undefined, newestFirst: boolean) {
  const { projection, conditions, reached, item, from } = list;
  const { order, past, within, near, far, last, nearer } = newestFirst ? BACKWARD : FORWARD;
  const { where, packs, values } = whereOf([
    ...conditions,
    [`place ${past} ?`, after || undefined, `${far} ${past} ?`],
  ]);
  const start = after ? `$${values.length}` : "null";
  const [filled, end] = ["(table filled)", "(table stretch_end)"];
  const upTo = (column: string, place: string) => `${column} ${within} coalesce(${place}, '${newestFirst ? "" : ":"}')`;
  const first = `order by place ${order} limit ${limit}`;
  const edge = `select ${near} from ${LIVE_SCHEMA}.${packsOf(projection)}
    where ${packs} and ${upTo(near, filled)} ${after && `and ${near} ${past} ${start}`} order by ${near} ${order} offset ${packCount} limit 1`;
  const overlaps = after
    ? `${SPAN} && ${newestFirst ? spanOf(end, start) : spanOf(start, end)} and (${near} ${within} ${end}) is not false`
    : upTo(near, end);
  const packed = list.packed({ packs: `${packs} and ${overlaps}`, usedBy: `${where} ${item}` });
  const text = `with ordinary as (select place, ${item} as item from ${from} where ${where} and ${reached} ${first}),
      filled as (select ${last}(place) from ordinary having count(*) = ${limit}),
      edge as materialized (select (${packCount === undefined ? "select null::text" : edge}) as edge),
      stretch_end as materialized (select ${nearer}(edge, ${filled}) from edge)
    select place as "sortKey", item, edge from edge left join (
      select * from ordinary where ${upTo("place", end)}
      union all select place, ${item} from (
        select * from ${packed} ${projection.name} where ${where} and ${reached} and ${upTo("place", end)} ${first}
      ) ${projection.name}
      ${first}
    ) found on true order by place ${order}`;
  return { text, values };
}
