import type { Instant } from "../core/time.ts";
import { DAY_MS } from "../core/zone.ts";
import type { Span } from "../search/dates.ts";
import { asksForTime, datesIn } from "../search/dates.ts";
import { isCharacter, searchTermsOf } from "../search/terms.ts";

/** Ranks by BM25 over a memory and, more weakly, its neighbours and thread. `npm run bench:memory` measures it. */

export interface SearchQuery {
  terms: string[];
  spans: Span[];
  asksForTime: boolean;
}

/** A memory as the index gives it for one query. */
export interface Candidate {
  id: string;
  thread: string | null;
  /** Those of the query's terms that are in the speaker's name. */
  speakerTerms: readonly string[];
  occurredAt: Instant;
  importance: number;
  length: number;
  tellsTime: boolean;
  /** Whether it holds a question, so that the next in its thread is likely the answer. */
  asks: boolean;
  /** The positions at which it has each of the query's terms. */
  hits: ReadonlyMap<string, readonly number[]>;
}

/** The memories around one in its thread, nearest first. */
interface Neighbours {
  before: Candidate[];
  after: Candidate[];
}

export interface Corpus {
  size: number;
  meanLength: number;
  /** How many memories have each term. */
  counts: ReadonlyMap<string, number>;
}

export interface Scored {
  id: string;
  score: number;
}

const SATURATION = 1.2;
const LENGTH_NORM = 0.5;
/** The weight of a term that is in a neighbour or the thread, or is only a character or a speaker's name. */
const SHARE = { before: [0.3, 0.2], question: 0.3, after: [0.2, 0.1], thread: 0.5, character: 0.4, name: 0.3 };
const BONUS = { phrase: 0.2, aloneInThread: 0.3, date: 0.3 };
const FACTOR = { speaker: 1.5, onDate: 2, nearDate: 1.5, tellsTime: 1.3, asks: 0.9, opensThread: 1.1 };
/** People often mention an event in the days after it happened. */
const TOLD_WITHIN_MS = 7 * DAY_MS;

export function queryOf(text: string, now: Instant, timeZone: string): SearchQuery {
  return {
    terms: searchTermsOf(text),
    spans: datesIn(text, now, timeZone).spans,
    asksForTime: asksForTime(text),
  };
}

export function weightOf(term: string, { size, counts }: Corpus): number {
  const count = Math.min(counts.get(term) ?? 0, size);
  return Math.log(1 + (size - count + 0.5) / (count + 0.5)) * (isCharacter(term) ? SHARE.character : 1);
}

/** Builds the function that scores a memory. A score without the memory's neighbours is only a first estimate. */
export function ranker(
  query: SearchQuery,
  corpus: Corpus,
  matches: readonly Candidate[],
): (memory: Candidate, around?: Neighbours) => number {
  const names = new Set(matches.flatMap(speakerNamedIn));
  // In a conversation, a person's name is mostly in what the other says to them.
  const weights = new Map(
    query.terms.map((term) => [term, weightOf(term, corpus) * (names.has(term) ? SHARE.name : 1)]),
  );
  const weight = (term: string) => weights.get(term) ?? 0;
  const heaviest = Math.max(1, ...weights.values());
  const threads = termCountsByThread(matches);
  const threadScores = new Map([...threads].map(([thread, counts]) => [thread, bm25(counts)]));

  function bm25(counts: ReadonlyMap<string, number>): number {
    let score = 0;
    for (const [term, count] of counts) score += (weight(term) * count * (SATURATION + 1)) / (count + SATURATION);
    return score;
  }

  function textScore(memory: Candidate, { before = [], after = [] }: Partial<Neighbours>): number {
    const counts = new Map<string, number>();
    const count = ({ hits, length }: Candidate, share = 0) => {
      const norm = 1 - LENGTH_NORM + (LENGTH_NORM * length) / corpus.meanLength;
      for (const [term, places] of hits) counts.set(term, (counts.get(term) ?? 0) + (share * places.length) / norm);
    };
    count(memory, 1);
    let score = SHARE.thread * (threadScores.get(memory.thread) ?? bm25(counts));
    for (const [index, each] of before.entries())
      count(each, (SHARE.before[index] ?? 0) + (index === 0 && each.asks ? SHARE.question : 0));
    for (const [index, each] of after.entries()) count(each, SHARE.after[index]);
    for (const [term, places] of memory.hits) {
      score += (BONUS.aloneInThread * weight(term)) / (threads.get(memory.thread)?.get(term) ?? 1);
      const next = query.terms[query.terms.indexOf(term) + 1] ?? "";
      const isPhrase = memory.hits.get(next)?.some((place) => places.some((own) => Math.abs(own - place) <= 2));
      if (isPhrase) score += BONUS.phrase * Math.min(weight(term), weight(next));
    }
    return score + bm25(counts);
  }

  return (memory, around) => {
    const isWithin = (early: number, late: number) =>
      query.spans.some(([from, until]) => memory.occurredAt >= from - early && memory.occurredAt < until + late);
    let score = textScore(memory, around ?? {});
    if (isWithin(DAY_MS, TOLD_WITHIN_MS))
      score = (score + BONUS.date * heaviest) * (isWithin(0, 0) ? FACTOR.onDate : FACTOR.nearDate);
    if (speakerNamedIn(memory).length > 0) score *= FACTOR.speaker;
    if (query.asksForTime && memory.tellsTime) score *= FACTOR.tellsTime;
    if (memory.asks) score *= FACTOR.asks;
    if (around?.before.length === 0 && around.after.length > 0) score *= FACTOR.opensThread;
    return score * Math.min(3, memory.length / corpus.meanLength) ** 0.1 * (0.8 + 0.4 * memory.importance);
  };
}

const speakerNamedIn = ({ speakerTerms }: Candidate): string[] => speakerTerms.filter((term) => !isCharacter(term));

function termCountsByThread(matches: readonly Candidate[]): Map<string | null, Map<string, number>> {
  const threads = new Map<string | null, Map<string, number>>();
  for (const { thread, hits } of matches) {
    if (thread === null) continue;
    const counts = threads.get(thread) ?? new Map<string, number>();
    for (const [term, places] of hits) counts.set(term, (counts.get(term) ?? 0) + places.length);
    threads.set(thread, counts);
  }
  return threads;
}
