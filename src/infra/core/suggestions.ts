import { closest } from "fastest-levenshtein";
import { messageOf } from "../../domain/core/errors.ts";

/** Finishes a sentence about a name that is not among the valid ones. */
export function nearest(name: string, valid: readonly string[]): string {
  return valid.length === 0 ? "There are none." : `Did you mean "${closest(name, valid)}"?`;
}

/** Runs the work, and prefixes any error with the name of the setting. */
export function inSetting<T>(setting: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw new Error(`${setting}: ${messageOf(error)}`);
  }
}

export function unknownNames(path: string, kind: string, names: (string | undefined)[], valid: string[]): string[] {
  return names.flatMap((name) =>
    name === undefined || valid.includes(name)
      ? []
      : [`${path}: there is no ${kind} "${name}". ${nearest(name, valid)}`],
  );
}
