import { sha256 } from "../../domain/digest.ts";
import type { MemoryScope } from "../../domain/memory/events.ts";

/**
 * Postgres's own parser is never used: it keeps a Chinese sentence as one word. A lexeme is a term behind a tag of its
 * scope, so a search reads only that scope's part of the index.
 */

const TAG_CHARS = 5;
const POSITION_MAX = 16_383;
/** A speaker's name is apart from the text, so that it makes no phrase with it. */
const TEXT_FROM = 5;
/** One memory in each of these has the marker of that rate. They give a large scope's statistics cheaply. */
export const SAMPLE_RATES = [4, 16, 64, 256, 1024];

export const scopeKey = ({ owner, subjectRef }: MemoryScope): string => `${owner} ${subjectRef ?? ""}`;
export const tagOf = (scope: string): string =>
  Buffer.from(sha256(scope), "hex").toString("base64url").slice(0, TAG_CHARS);

/** Terms hold only letters, digits and marks, so nothing needs an escape. */
export function vectorOf(id: string, scope: string, named: string[], terms: string[]): string {
  const tag = tagOf(scope);
  const draw = Number.parseInt(sha256(id).slice(0, 6), 16);
  const markers = SAMPLE_RATES.filter((rate) => draw % rate === 0).map((rate) => `'${tag}~${rate}'`);
  const placed = terms.map((term, index) => `'${tag}${term}':${Math.min(TEXT_FROM + index, POSITION_MAX)}`);
  return [...markers, ...named.map((term) => `'${tag}${term}':1`), ...placed].join(" ");
}

/** A query for any of the terms in any of the scopes. */
export function anyOf(tags: readonly string[], terms: readonly string[]): string {
  return `(${tags.flatMap((tag) => terms.map((term) => `'${tag}${term}'`)).join("|")})`;
}

export function hitsIn(vector: string): Map<string, number[]> {
  const hits = new Map<string, number[]>();
  for (const [, lexeme = "", places = ""] of vector.matchAll(/'([^']+)':(\S+)/g)) {
    hits.set(
      lexeme.slice(TAG_CHARS),
      places.split(",").map((place) => Number.parseInt(place, 10)),
    );
  }
  return hits;
}

/** A query for the memories whose terms weigh at least `needed` together. `terms` are heaviest first. Empty for none. */
export function weighing(
  tags: readonly string[],
  terms: readonly [term: string, weight: number][],
  needed: number,
): string {
  const [[term, weight] = ["", 0], ...rest] = terms;
  if (terms.length === 0 || terms.reduce((sum, [, each]) => sum + each, 0) < needed) return "";
  const own = anyOf(tags, [term]);
  const more = weight >= needed ? undefined : weighing(tags, rest, needed - weight);
  const ways = [more === undefined ? own : more && `${own}&${more}`, weighing(tags, rest, needed)].filter(Boolean);
  return ways.length > 0 ? `(${ways.join("|")})` : "";
}
