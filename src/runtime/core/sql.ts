/** Postgres, as the read models see it. A lost connection is a `PerdureError` with the code `UNAVAILABLE`. */
export interface Sql {
  query<Row>(text: string, values?: unknown[], options?: QueryOptions): Promise<Row[]>;
}

export interface QueryOptions {
  /** The query has no time limit. */
  slow?: boolean;
  /** The statement is prepared once on each connection, under this name, unless the connection is a pooler's. */
  name?: string;
  /** No table is scanned where an index can serve, whatever the statistics say. With `name`, one plan serves all values. */
  byIndex?: boolean;
}
