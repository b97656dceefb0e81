import { expect, test } from "vitest";
import { fuse } from "../../../src/domain/memory/fusion.ts";
import { chanceFrom } from "../../runtime/simulation/world.ts";
import { times } from "../../support/async.ts";

const DEPTH = 50;
const BY_WORDS = times(DEPTH, (n) => ({ id: `m${n}`, score: 20 / (1 + n / 4) }));
const nearestOf = (scored) => scored.toSorted((a, b) => b.score - a.score).slice(0, DEPTH);
const firstTen = (scored) => scored.slice(0, 10).map(({ id }) => id);

test.each([60, 200, 1000])("noise over %i memories almost never takes one from the first ten", (size) => {
  const chance = chanceFrom(size);
  const lost = times(200, () => {
    const noise = times(size, (n) => ({ id: `m${n}`, score: (chance.below(1000) + chance.below(1000)) / 2000 }));
    const fused = firstTen(fuse(BY_WORDS, nearestOf(noise), DEPTH));
    return firstTen(BY_WORDS).filter((id) => !fused.includes(id)).length;
  });
  expect(lost.reduce((sum, each) => sum + each) / 2000).toBeLessThan(0.01);
});

test("an embedder that agrees with the words lifts the match that it finds nearest", () => {
  const byMeaning = nearestOf(BY_WORDS.map(({ id }, n) => ({ id, score: n === 12 ? 0.8 : 0.6 - n / 100 })));
  expect(firstTen(fuse(BY_WORDS, byMeaning, DEPTH))).toContain("m12");
});

test("a memory that is far the nearest is found though it shares no word, behind the best matches", () => {
  const byMeaning = [{ id: "cat", score: 0.7 }, ...times(DEPTH - 1, (n) => ({ id: `x${n}`, score: 0.2 - n / 500 }))];
  expect(firstTen(fuse(BY_WORDS, byMeaning, DEPTH)).slice(0, 7)).toEqual(["m0", "m1", "m2", "m3", "m4", "cat", "m5"]);
});

test("meaning fills the places that words leave", () => {
  const byMeaning = ["a", "b", "m0"].map((id, n) => ({ id, score: 0.5 - n / 100 }));
  expect(firstTen(fuse(BY_WORDS.slice(0, 2), byMeaning, DEPTH))).toEqual(["m0", "m1", "a", "b"]);
  expect(fuse([], byMeaning, DEPTH)).toEqual(byMeaning);
});
