import type { Condition } from "./listing.ts";

/** An index on the column and `place` gives a page in order only for an equality, so a list of one is written as that. */
export function oneOf(column: string, values: readonly string[] | undefined): Condition {
  return values?.length === 1 ? [`${column} = ?`, values[0]] : [`${column} = any(?)`, values];
}
