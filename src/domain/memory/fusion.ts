import type { Scored } from "./ranking.ts";

/**
 * Fuses keyword and vector rankings. Keywords rank far better than a small embedder, which may not even know the
 * language. So the best keyword matches stay, and vectors reorder the rest only as far as they agree with the keywords
 * more than by chance. `npm run bench:memory -- --embedder` measures a change.
 */

/** This many of the best keyword matches keep their places, whatever the embedder says. */
const KEPT = 5;
/** The most that vector similarity adds, as a share of the best keyword score. */
const WEIGHT = 0.15;
/** The agreement with the keyword scores, in standard errors, at which trust in the vectors begins and is complete. */
const TRUST = { from: 1.5, whole: 2.5 };
/** At most `most` memories can stand out, by a gap of `gap` times the spread of the rest. */
const STANDOUT = { most: 3, gap: 1.5 };

/** Both lists have the best first, and were cut at `depth`. */
export function fuse(byWords: readonly Scored[], byMeaning: readonly Scored[], depth: number): Scored[] {
  const [[best], [nearest]] = [byWords, byMeaning];
  if (!best || !nearest) return [...byWords, ...byMeaning];
  // A memory that a list leaves out scores no more than that list's last entry.
  const [wordFloor, meaningFloor] = [byWords[depth - 1]?.score ?? 0, byMeaning[depth - 1]?.score ?? 0];
  const scores = new Map(byWords.map(({ id, score }) => [id, score]));
  const scoreOf = (id: string) => scores.get(id) ?? wordFloor;

  const agreement = correlation(byMeaning.map(({ id, score }) => [score, scoreOf(id)]));
  const evidence = agreement * Math.sqrt(byMeaning.length - 1);
  const trust = Math.min(1, Math.max(0, (evidence - TRUST.from) / (TRUST.whole - TRUST.from)));
  for (const { id, score } of byMeaning) {
    const nearness = (score - meaningFloor) / (nearest.score - meaningFloor || 1);
    scores.set(id, scoreOf(id) + WEIGHT * best.score * trust * nearness);
  }

  const head = byWords.slice(0, KEPT);
  for (const { id } of head) scores.delete(id);
  // Scores must fall with the rank, so the rest score no more than the last that is kept.
  const ceiling = head.at(-1)?.score ?? 0;
  const standouts = standoutsIn(byMeaning, meaningFloor);
  const rest = [...scores]
    .map(([id, score]) => ({ id, score: standouts.includes(id) ? Number.MAX_VALUE : score }))
    .sort((a, b) => b.score - a.score);
  return [...head, ...rest.map(({ id, score }) => ({ id, score: Math.min(score, ceiling) }))];
}

/**
 * Finds the few memories that are far nearer than all others. They may share no word with the query, so agreement with
 * the keywords says nothing about them.
 */
function standoutsIn(byMeaning: readonly Scored[], floor: number): string[] {
  const last = byMeaning.slice(0, STANDOUT.most).findLastIndex(({ score }, index) => {
    const next = byMeaning[index + 1]?.score ?? floor;
    return score - next > STANDOUT.gap * (next - floor);
  });
  return byMeaning.slice(0, last + 1).map(({ id }) => id);
}

/** Pearson's correlation coefficient, or zero if either side does not vary. */
function correlation(pairs: [number, number][]): number {
  const mean = (value: (pair: [number, number]) => number) =>
    pairs.reduce((sum, pair) => sum + value(pair), 0) / pairs.length;
  const [x0, y0] = [mean(([x]) => x), mean(([, y]) => y)];
  const spread = Math.sqrt(mean(([x]) => (x - x0) ** 2) * mean(([, y]) => (y - y0) ** 2));
  return spread > 1e-12 ? mean(([x, y]) => (x - x0) * (y - y0)) / spread : 0;
}
