import type { Sql } from "../runtime/sql.ts";
import { LIVE_SCHEMA, type Projection } from "./projection.ts";

/** SQL with one `?`, and its value. A condition whose value is undefined is left out. */
export type Condition = [sql: string, value: unknown];

export interface Listing<T> {
  /** `place` is what `after` takes. */
  page(after: string, limit: number, newestFirst?: boolean): Promise<{ place: string; item: T }[]>;
  count(): Promise<number>;
}

/** Pages through a table that has the columns `place` and `summary`. */
export function listing<T>(sql: Sql, { name }: Projection, conditions: Condition[]): Listing<T> {
  const select = <Row>(columns: string, all: Condition[], rest = "") => {
    const given = all.filter(([, value]) => value !== undefined);
    const where = given.map(([text], index) => text.replace("?", () => `$${index + 1}`)).join(" and ") || "true";
    const values = given.map(([, value]) => value);
    return sql.query<Row>(`select ${columns} from ${LIVE_SCHEMA}.${name} where ${where} ${rest}`, values);
  };
  return {
    page: (after, limit, newestFirst) =>
      select(
        "place, summary as item",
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
    page: async (...args) =>
      Promise.all((await page(...args)).map(async ({ place, item }) => ({ place, item: await load(item) }))),
  };
}
