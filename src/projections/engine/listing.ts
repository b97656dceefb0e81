import type { Sql } from "../../runtime/core/sql.ts";
import { type Condition, whereOf } from "./conditions.ts";
import { type PackedList, packedPage } from "./packed-pages.ts";
import { isPacked, packedRows } from "./packs.ts";
import { LIVE_SCHEMA, type Projection } from "./projection.ts";

/** Runs the load of one item. It lets a caller bound how many are under way, and how much they hold. */
type Pace = <T>(load: () => Promise<T>) => Promise<T>;

export interface Listed<T> {
  sortKey: string;
  item: T;
}

export interface Listing<T> {
  /** `after` is the `sortKey` of the last item of the page before, or empty. */
  page(after: string, limit: number, newestFirst?: boolean, pace?: Pace): Promise<Listed<T>[]>;
  count(): Promise<number>;
}

/**
 * Leaves out the rows that lie past the partition which is furthest behind, since a cursor there would skip what that
 * partition has yet to write. A place is a position, perhaps with a dot and a number after it. The `coalesce` keeps
 * Postgres from choosing an index for this condition, which leaves out next to nothing.
 */
export const reachedByAll = (...projections: Projection[]): string =>
  `coalesce(place < (select min(position collate "C") || '/' from ${LIVE_SCHEMA}.positions where name in (${projections.map(({ name }) => `'${name}'`)})), false)`;

interface Sources extends Partial<Pick<PackedList, "from" | "packed" | "atOnce">> {
  /** The other tables that the list uses. */
  alsoReads?: Projection[];
}

/** Pages through a table by its column `place`. `from` may join it with others, and `packed` then does so for its packs. */
export function listing<T>(
  sql: Sql,
  projection: Projection,
  conditions: Condition[],
  item = "summary",
  { from = `${LIVE_SCHEMA}.${projection.name}`, alsoReads = [], packed, atOnce = false }: Sources = {},
): Listing<T> {
  const reached = reachedByAll(projection, ...alsoReads);
  const list: PackedList | undefined = isPacked(projection)
    ? {
        projection,
        conditions,
        reached,
        item,
        from,
        atOnce,
        packed: packed ?? ((query) => packedRows(projection, query)),
      }
    : undefined;
  return {
    page(after, limit, newestFirst) {
      if (list) return packedPage(sql, list, after, limit, newestFirst);
      const { where, values } = whereOf([...conditions, [`place ${newestFirst ? "<" : ">"} ?`, after || undefined]]);
      return sql.query(
        `select place as "sortKey", ${item} as item from ${from} where ${where} and ${reached} order by place ${newestFirst ? "desc" : ""} limit ${limit}`,
        values,
      );
    },
    async count() {
      const { where, packs, values } = whereOf(conditions);
      const sources = list ? [from, `${list.packed({ packs, usedBy: where })} ${projection.name}`] : [from];
      const counts = sources.map((source) => `(select count(*) from ${source} where ${where} and ${reached})`);
      return (
        (await sql.query<{ count: number }>(`select (${counts.join(" + ")})::int as count`, values))[0]?.count ?? 0
      );
    },
  };
}

/** For rows that only point at what is to be shown. */
export function mapListing<T, Shown>({ page, count }: Listing<T>, load: (item: T) => Promise<Shown>): Listing<Shown> {
  return {
    count,
    page: async (after, limit, newestFirst, pace = (work) => work()) =>
      Promise.all(
        (await page(after, limit, newestFirst)).map(async ({ sortKey, item }) => ({
          sortKey,
          item: await pace(() => load(item)),
        })),
      ),
  };
}
