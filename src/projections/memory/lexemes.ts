import { sha256 } from "../../domain/core/digest.ts";
import { type Owner, termDigester } from "../../domain/log/owner.ts";
import type { MemoryScope } from "../../domain/memory/events.ts";
import { foldText } from "../../domain/search/terms.ts";

/**
 * Postgres's own parser is never used: it keeps a Chinese sentence as one word. A lexeme is a term's keyed digest. Each
 * scope has a key of its own, so a search reads only that scope's part of the index.
 */

const POSITION_MAX = 16_383;
/** A speaker's name is apart from the text, so that it makes no phrase with it. */
const TEXT_FROM = 5;
/** One memory in each of these has the marker of that rate. They give a large scope's statistics cheaply. */
export const SAMPLE_RATES = [4, 16, 64, 256, 1024];

export const scopeKey = ({ owner, subjectRef }: MemoryScope, tenantRef: string | null): string =>
  `${owner} ${subjectRef ?? tenantRef ?? ""}`;

/** Gives a term's lexeme in one scope. It needs no escape in quotes. */
export type Lexer = (term: string) => string;
export const lexerOf = (deployment: Owner, scope: string): Lexer => termDigester(deployment, `memories ${scope}`);

/** No term begins like these. */
export const sampleMarker = (rate: number): string => `~${rate}`;
export const entityMarker = (entity: string): string => `@${foldText(entity)}`;

export function vectorOf(id: string, lexer: Lexer, named: string[], terms: string[]): string {
  const draw = Number.parseInt(sha256(id).slice(0, 6), 16);
  const markers = SAMPLE_RATES.filter((rate) => draw % rate === 0).map((rate) => `'${lexer(sampleMarker(rate))}'`);
  const positioned = terms.map((term, index) => `'${lexer(term)}':${Math.min(TEXT_FROM + index, POSITION_MAX)}`);
  return [...markers, ...named.map((term) => `'${lexer(term)}':1`), ...positioned].join(" ");
}

/** A query for any of the terms in any of the scopes. */
export function anyOf(lexers: readonly Lexer[], terms: readonly string[]): string {
  return `(${lexers.flatMap((lexer) => terms.map((term) => `'${lexer(term)}'`)).join("|")})`;
}

/** `terms` has those of the query, by their lexemes. They come in one order under any key, and so do their sums. */
export function hitsIn(vector: string, terms: ReadonlyMap<string, string>): Map<string, number[]> {
  const hits = Array.from(
    vector.matchAll(/'([^']+)':(\S+)/g),
    ([, lexeme = "", positions = ""]): [string, number[]] => [
      terms.get(lexeme) ?? lexeme,
      positions.split(",").map((position) => Number.parseInt(position, 10)),
    ],
  );
  return new Map(hits.sort(([a], [b]) => (a < b ? -1 : 1)));
}

/** A query for the memories whose terms weigh at least `needed` together. `terms` are heaviest first. Empty for none. */
export function weighing(
  lexers: readonly Lexer[],
  terms: readonly [term: string, weight: number][],
  needed: number,
): string {
  const [[term, weight] = ["", 0], ...rest] = terms;
  if (terms.length === 0 || terms.reduce((sum, [, each]) => sum + each, 0) < needed) return "";
  const own = anyOf(lexers, [term]);
  const more = weight >= needed ? undefined : weighing(lexers, rest, needed - weight);
  const ways = [more === undefined ? own : more && `${own}&${more}`, weighing(lexers, rest, needed)].filter(Boolean);
  return ways.length > 0 ? `(${ways.join("|")})` : "";
}
