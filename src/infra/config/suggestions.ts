import { closest } from "fastest-levenshtein";

/** Finishes a sentence about a name that is not among the valid ones. */
export function nearest(name: string, valid: readonly string[]): string {
  return valid.length === 0 ? "There are none." : `Did you mean "${closest(name, valid)}"?`;
}
