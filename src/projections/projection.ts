import type { TaskChange } from "../runtime/task/changes.ts";

export const LIVE_SCHEMA = "perdure_read";

/** Topics of the bus. */
export const HINTS = { awaited: "a query waits", advanced: "read models advanced", swapped: "read models swapped" };

export type Row = Record<string, unknown>;

/** One table that is a fold of the log. */
export interface Projection {
  /** Also the table's name. */
  name: string;
  /** Goes up with any change to the table or its rows. The table is then rebuilt beside the old one. */
  version: number;
  /** SQL types by name. The first column is the key. */
  columns: Record<string, string>;
  /** Columns that keep the value they were inserted with. */
  fixed: string[];
  /** What follows `create index on <table>`. */
  indexes: string[];
  /** Each key at most once. */
  apply(changes: readonly TaskChange[]): { upsert: Row[]; remove?: string[] };
}

/** JSON that Postgres accepts. NUL and lone surrogates, which the log keeps, become U+FFFD in read models. */
export function cleanJson(value: unknown): string {
  return JSON.stringify(value).replace(/\\(?:\\|u0000|ud[89a-f][0-9a-f]{2})/g, (found) =>
    found === "\\\\" ? found : "\uFFFD",
  );
}

export function cleanText(text: string): string {
  return text.toWellFormed().replaceAll("\0", "\uFFFD");
}
