import type { Sql } from "../../runtime/core/sql.ts";
import { cleanText, LIVE_SCHEMA, type Projection } from "./projection.ts";

/** SQL, and the value of its `?`. A condition whose value is undefined is left out. */
export type Condition = [sql: string, value: unknown];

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

export function whereOf(conditions: Condition[]): { where: string; values: unknown[] } {
  const given = conditions.filter(([, value]) => value !== undefined);
  const where = given.map(([text], index) => text.replaceAll("?", () => `$${index + 1}`)).join(" and ") || "true";
  return { where, values: given.map(([, value]) => value) };
}

export function equalities(columns: Record<string, string | undefined>): Condition[] {
  return Object.entries(columns).map(([column, value]) => [`${column} = ?`, value && cleanText(value)]);
}

/**
 * Leaves out the rows that lie past the partition which is furthest behind, since a cursor there would skip what that
 * partition has yet to write. A place is a position, perhaps with a dot and a number after it. The `coalesce` keeps
 * Postgres from choosing an index for this condition, which leaves out next to nothing.
 */
export const reachedByAll = (...projections: Projection[]): string =>
  `coalesce(place < (select min(position collate "C") || '/' from ${LIVE_SCHEMA}.positions where name in (${projections.map(({ name }) => `'${name}'`)})), false)`;

/** Pages through a table by its column `place`. `from` may join it with others, and `alsoReads` names any that it uses. */
export function listing<T>(
  sql: Sql,
  projection: Projection,
  conditions: Condition[],
  item = "summary",
  { from = `${LIVE_SCHEMA}.${projection.name}`, alsoReads = [] as Projection[] } = {},
): Listing<T> {
  const select = <Row>(columns: string, all: Condition[], rest = "") => {
    const { where, values } = whereOf(all);
    return sql.query<Row>(
      `select ${columns} from ${from} where ${where} and ${reachedByAll(projection, ...alsoReads)} ${rest}`,
      values,
    );
  };
  return {
    page: (after, limit, newestFirst) =>
      select(
        `place as "sortKey", ${item} as item`,
        [...conditions, [`place ${newestFirst ? "<" : ">"} ?`, after || undefined]],
        `order by place ${newestFirst ? "desc" : ""} limit ${limit}`,
      ),
    count: async () => (await select<{ count: number }>("count(*)::int as count", conditions))[0]?.count ?? 0,
  };
}

export function timestamp(instant: number | undefined): Date | undefined {
  return instant === undefined ? undefined : new Date(instant);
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
