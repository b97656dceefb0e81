/** Postgres, as the read models see it. A lost connection is a `PerdureError` with the code `UNAVAILABLE`. */
export interface Sql {
  query<Row>(text: string, values?: unknown[], options?: QueryOptions): Promise<Row[]>;
}

export interface QueryOptions {
  /** The query has no time limit. */
  slow?: boolean;
  /** The statement is prepared once on each connection, under this name. */
  name?: string;
}
