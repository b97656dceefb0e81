import { hasKey } from "./packs.ts";
import { cleanText } from "./projection.ts";

/**
 * SQL, and the value of its `?`. A condition whose value is undefined is left out. `ofPack` holds for every pack with a row
 * that meets the condition, and saves unpacking the others.
 */
export type Condition = [sql: string, value: unknown, ofPack?: string | undefined];

/** `packs` has the same placeholders as `where`. */
export function whereOf(conditions: Condition[]): { where: string; packs: string; values: unknown[] } {
  const given = conditions.filter(([, value]) => value !== undefined);
  const all = (texts: (string | undefined)[]) =>
    texts.flatMap((text, index) => text?.replaceAll("?", () => `$${index + 1}`) ?? []).join(" and ") || "true";
  return {
    where: all(given.map(([text]) => text)),
    packs: all(given.map(([, , ofPack]) => ofPack)),
    values: given.map(([, value]) => value),
  };
}

/** In a table that has packs, each of these columns must be one of their keys. */
export function equalities(columns: Record<string, string | undefined>): Condition[] {
  return Object.entries(columns).map(([name, value]) => [
    `${name} = ?`,
    value && cleanText(value),
    hasKey(name, value),
  ]);
}

/** An index on the column and `place` gives a page in order only for an equality, so a list of one is written as that. */
export function oneOf(column: string, values: readonly string[] | undefined): Condition {
  const ofPack = hasKey(column, values);
  return values?.length === 1 ? [`${column} = ?`, values[0], ofPack] : [`${column} = any(?)`, values, ofPack];
}

export function timestamp(instant: number | undefined): Date | undefined {
  return instant === undefined ? undefined : new Date(instant);
}

/** In a table that has packs, the column must be their `time`. */
export function period(column: string, since: number | undefined, until: number | undefined): Condition[] {
  return [
    [`${column} >= ?`, timestamp(since), "time_max >= ?"],
    [`${column} < ?`, timestamp(until), "time_min < ?"],
  ];
}
