/** Postgres, as the read models see it. A lost connection is a `PerdureError` with the code `UNAVAILABLE`. */
export interface Sql {
  /** A `slow` statement has no time limit. */
  query<Row>(text: string, values?: unknown[], options?: { slow: boolean }): Promise<Row[]>;
}
