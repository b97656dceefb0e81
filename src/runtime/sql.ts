/** Postgres, as the read models see it. A lost connection is a `PerdureError` with the code `UNAVAILABLE`. */
export interface Sql {
  query<Row>(text: string, values?: unknown[]): Promise<Row[]>;
}
