import { readFileSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { IRREGULAR_FORMS } from "../../../src/domain/search/english.ts";
import { hashOfTerm, hashPlainWords } from "../../../src/domain/search/term-hashes.ts";
import { Terms, wordsOf } from "../../../src/domain/search/words.ts";

function termsOf(texts) {
  const terms = new Terms();
  for (const word of wordsOf(texts)) terms.add(word);
  return [...terms.all];
}

function missedIn(text) {
  const [hashes, rest] = [new Set(), []];
  hashPlainWords(text, hashes, rest);
  for (const term of termsOf(rest)) hashes.add(hashOfTerm(term));
  return termsOf([text]).filter((term) => !hashes.has(hashOfTerm(term)));
}

test("the quick way to hash a text misses no term that a search would find it by", () => {
  const pieces = [
    " ",
    "\n",
    "-",
    "'",
    "’",
    "n't",
    "é",
    "e\u0301",
    "Σ",
    "ß",
    "退",
    "款",
    "ﬁ",
    "\u00a0",
    "Runs",
    "7",
    "x".repeat(255),
    "😀",
  ];
  const text = fc
    .array(fc.oneof(fc.constantFrom(...pieces), fc.string({ maxLength: 4 })))
    .map((parts) => parts.join(""));
  fc.assert(
    fc.property(text, (each) => void expect(missedIn(each)).toEqual([])),
    { numRuns: 1000 },
  );
  expect(missedIn(IRREGULAR_FORMS.join(" ").toUpperCase())).toEqual([]);
  for (const word of new Set(readFileSync("docs/architecture.md", "utf8").split(/\s+/)))
    expect(missedIn(word)).toEqual([]);
});

test("every ending that the stemmer changes is known", () => {
  const suffixes =
    `sses ied ies s eed eedly ed edly ing ingly y tional enci anci abli entli izer ization ational ation ator alism
    aliti alli fulness ousli ousness iveness iviti biliti bli logi fulli lessli eli alize icate iciti ical ful ness ative al
    ance ence er ic able ible ant ement ment ent ism ate iti ous ive ize sion tion e ll`.split(/\s+/);
  const letters = [..."abcdefghijklmnopqrstuvwxyz"];
  const endings = [...suffixes, ...letters.flatMap((first) => letters.map((second) => first + second))];
  expect(endings.flatMap((ending) => ["relat", "controla", "ho"].flatMap((start) => missedIn(start + ending)))).toEqual(
    [],
  );
});
