import {
  type Candidate,
  type Corpus,
  ranker,
  type Scored,
  type SearchQuery,
  weightOf,
} from "../../domain/memory/ranking.ts";
import type { Clock } from "../../runtime/core/clock.ts";
import type { Sql } from "../../runtime/core/sql.ts";
import type { Log } from "../../runtime/log/log.ts";
import type { MemoryFilter } from "../../runtime/memory/ports.ts";
import { filterSql, MEMORIES, scopesOf } from "./filter.ts";
import { anyOf, hitsIn, type Lexer, lexerOf, SAMPLE_RATES, sampleMarker, weighing } from "./lexemes.ts";

interface Found extends Omit<Candidate, "hits" | "speakerTerms"> {
  speaker: string[];
  hits: string;
}

/** Up to this size, every match in a scope is scored. In a larger one, about so many of the weightiest are. */
const EXACT_MAX = 3000;
const CANDIDATES = 600;
const SAMPLE_SIZE = 1500;
const DECIDING_TERMS = 7;
const ANCHORS = 40;
const DATED_MAX = 200;
const SIZE_KEPT_MS = 60_000;
const SIZES_KEPT = 1000;

/** `$1` is the lexemes whose positions are wanted. */
const COLUMNS = `id, nullif(thread, '') as thread, speaker, occurred_at as "occurredAt", importance, length,
  tells_time as "tellsTime", asks, ts_filter(setweight(terms, 'A', $1::text[]), '{a}')::text as hits`;

/** `terms` has those of the query, by their lexemes. */
const candidate = ({ hits, speaker, ...row }: Found, terms: ReadonlyMap<string, string>): Candidate => ({
  ...row,
  hits: hitsIn(hits, terms),
  speakerTerms: speaker.flatMap((lexeme) => terms.get(lexeme) ?? []),
});

/** Of large scopes only, whose statistics a few more memories do not change. */
const newSizes = () => new Map<string, { size: number; meanLength: number; until: number }>();

/** Postgres finds the matches and their neighbours, and the domain scores them. */
export class MemorySearch {
  private readonly sizes: ReturnType<typeof newSizes>;

  constructor(
    private readonly sql: Sql,
    private readonly log: Log,
    private readonly clock: Clock,
  ) {
    this.sizes = log.shared.get(newSizes);
  }

  async search(query: SearchQuery, filter: MemoryFilter, limit: number): Promise<Scored[]> {
    const lexers = scopesOf(this.log, filter).all.map((scope) => lexerOf(this.log.keyring.deployment, scope));
    const terms = new Map(lexers.flatMap((lexer) => query.terms.map((term) => [lexer(term), term] as const)));
    const select = async (condition: string, given: unknown[], rest: string) => {
      const values = [[...terms.keys()], ...given];
      const text = `select ${COLUMNS} from ${MEMORIES} where ${condition} and ${filterSql(this.log, filter, this.clock.now(), values, !condition.startsWith("terms"))} ${rest}`;
      return (await this.sql.query<Found>(text, values)).map((row) => candidate(row, terms));
    };
    const matching = async (tsquery: string, max: number) =>
      query.terms.length > 0 && tsquery ? select("terms @@ $2::tsquery", [tsquery, max], "limit (select $3::int)") : [];
    const anyTerm = anyOf(lexers, query.terms);

    const sized = await this.sizeOf(filter);
    const rate = sized.size > EXACT_MAX ? (SAMPLE_RATES.find((each) => sized.size / each <= SAMPLE_SIZE) ?? 1024) : 1;
    const [sample, ...dated] = await Promise.all([
      matching(rate === 1 ? anyTerm : `${anyOf(lexers, [sampleMarker(rate)])}&${anyTerm}`, 2 * EXACT_MAX),
      ...query.spans
        .slice(0, 3)
        .map((span) =>
          select("occurred_at >= $2 and occurred_at < $3", span, `order by occurred_at desc, id limit ${DATED_MAX}`),
        ),
    ]);
    const counts = new Map(
      query.terms.map((term) => [term, rate * (sample.filter(({ hits }) => hits.has(term)).length || 0.3)]),
    );
    const corpus = { ...sized, counts };
    const matches = new Map([...sample, ...dated.flat()].map((each) => [each.id, each]));
    if (rate > 1) {
      for (const tsquery of narrowings(query, corpus, sample, rate, lexers)) {
        const found = await matching(tsquery, EXACT_MAX);
        for (const each of found) matches.set(each.id, each);
        if (found.length >= limit) break;
      }
    }

    const score = ranker(query, corpus, [...matches.values()]);
    const byScore = (a: Scored, b: Scored) => b.score - a.score || (a.id < b.id ? -1 : 1);
    const guesses = [...matches.values()].map((each) => ({ id: each.id, score: score(each), each })).sort(byScore);
    const scores = new Map(guesses.slice(0, limit + ANCHORS).map(({ id, score: guess }) => [id, guess]));
    const anchors = guesses
      .filter(({ each }) => each.thread !== null)
      .slice(0, ANCHORS)
      .map(({ id }) => id);
    for (const run of await this.runsAround(anchors, terms, filter)) {
      for (const [index, each] of run.memories.entries()) {
        if (Math.abs(index - run.anchor) > 2) continue;
        scores.set(
          each.id,
          score(each, {
            before: run.memories.slice(Math.max(0, index - 2), index).reverse(),
            after: run.memories.slice(index + 1, index + 3),
          }),
        );
      }
    }
    return [...scores]
      .map(([id, value]) => ({ id, score: value }))
      .sort(byScore)
      .slice(0, limit);
  }

  /** Each anchor with the four before and after it in its thread: its neighbours, and theirs. */
  private async runsAround(
    anchors: string[],
    terms: ReadonlyMap<string, string>,
    filter: MemoryFilter,
  ): Promise<{ memories: Candidate[]; anchor: number }[]> {
    if (anchors.length === 0) return [];
    const values: unknown[] = [[...terms.keys()], anchors];
    const where = `thread = a.of_thread and thread <> '' and ${filterSql(this.log, filter, this.clock.now(), values, false)}`;
    const rows = await this.sql.query<Found & { anchor: string }>(
      `select anchor, ${COLUMNS} from (select id as anchor, thread as of_thread, turn as at_turn from ${MEMORIES} where id = any($2)) a, lateral (
        (select * from ${MEMORIES} where ${where} and turn < a.at_turn order by turn desc limit 4)
        union all (select * from ${MEMORIES} where ${where} and turn >= a.at_turn order by turn limit 5)
      ) near order by anchor, turn`,
      values,
    );
    return anchors.map((anchor) => {
      const memories = rows.filter((row) => row.anchor === anchor).map((row) => candidate(row, terms));
      return { memories, anchor: memories.findIndex(({ id }) => id === anchor) };
    });
  }

  private async sizeOf(filter: MemoryFilter): Promise<Omit<Corpus, "counts">> {
    const { own } = scopesOf(this.log, filter);
    const known = this.sizes.get(own.join());
    if (known && known.until > this.clock.elapsedMs()) return known;
    const [found] = await this.sql.query<Omit<Corpus, "counts">>(
      `select greatest(count(*), 1)::int as size, coalesce(avg(length), 10)::float8 as "meanLength" from ${MEMORIES} where scope = any($1) and length > 0`,
      [own],
    );
    const sized = found ?? { size: 1, meanLength: 1 };
    if (this.sizes.size >= SIZES_KEPT) this.sizes.clear();
    if (sized.size > EXACT_MAX) this.sizes.set(own.join(), { ...sized, until: this.clock.elapsedMs() + SIZE_KEPT_MS });
    return sized;
  }
}

/** Queries from the narrowest to the widest. The sample says what weight about `CANDIDATES` memories reach. */
function narrowings(query: SearchQuery, corpus: Corpus, sample: Candidate[], rate: number, lexers: Lexer[]): string[] {
  const weighed = query.terms
    .map((term): [string, number] => [term, weightOf(term, corpus)])
    .sort((a, b) => b[1] - a[1]);
  // A term that the sample lacks may be in no memory at all, so it takes no place from those that are known to be in some.
  const [rare, common] = [true, false].map((isRare) =>
    weighed.filter(([term]) => (corpus.counts.get(term) ?? 0) < rate === isRare),
  );
  const deciding = common?.slice(0, DECIDING_TERMS) ?? [];
  const weights = sample
    .map(({ hits }) => deciding.reduce((sum, [term, weight]) => sum + (hits.has(term) ? weight : 0), 0))
    .sort((a, b) => b - a);
  const cut = weights[Math.ceil(CANDIDATES / rate)] ?? 0;
  const anyRare = rare?.length
    ? [
        anyOf(
          lexers,
          rare.map(([term]) => term),
        ),
      ]
    : [];
  // Just above the cut first, since very many may be level with it.
  return [cut + 1e-6, cut - 1e-6].map((needed) =>
    [...anyRare, weighing(lexers, deciding, needed)].filter(Boolean).join("|"),
  );
}
