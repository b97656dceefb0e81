import { IRREGULAR_FORMS, STEMMED_ENDING, stemOf } from "./english.ts";
import { WORD_MAX_LETTERS } from "./terms.ts";

/** Gives the terms of words.ts as numbers. It makes no string for a plain ASCII word, which is most of an index's cost. */

const SEED = 0x811c9dc5;
const step = (hash: number, code: number) => Math.imul(hash ^ code, 0x5bd1e995) ^ (hash >>> 15);
/** 30 bits fit in a small integer. Terms that share a hash only cost a search one more event to read. */
const finish = (hash: number) => (hash ^ (hash >>> 16)) & 0x3fffffff;

/** It is not keyed, so it must never be stored. */
export function hashOfTerm(term: string): number {
  let hash = SEED;
  for (let at = 0; at < term.length; at++) hash = step(hash, term.charCodeAt(at));
  return finish(hash);
}

/** The lower case of each ASCII letter and digit, and 0 for any other character. */
const FOLDED = Uint8Array.from(
  { length: 128 },
  (_, code) => /[a-z\d]/.exec(String.fromCharCode(code).toLowerCase())?.[0].charCodeAt(0) ?? 0,
);
/** By a word's last two characters. */
const MAY_BE_STEMMED = Uint8Array.from({ length: 128 * 128 }, (_, pair) =>
  Number(STEMMED_ENDING.test(String.fromCharCode(pair >> 7, pair & 127))),
);
const IRREGULAR_HASHES = new Set(IRREGULAR_FORMS.map(hashOfTerm));
const [SPACE, APOSTROPHE] = [32, 39];

/**
 * Adds the hashes of a text's plain words. A stretch between two spaces that holds anything else is added to `rest`,
 * for `wordsOf`. No term spans a space, so nothing is lost at its edges.
 */
export function hashPlainWords(text: string, hashes: Set<number>, rest: string[]): void {
  let [stretchAt, wordAt, hash, ending] = [0, 0, SEED, 0];
  for (let at = 0; at <= text.length; at++) {
    const code = at < text.length ? text.charCodeAt(at) : SPACE;
    const folded = code < 128 ? (FOLDED[code] as number) : 0;
    if (folded !== 0) {
      hash = step(hash, folded);
      ending = ((ending << 7) | folded) & 0x3fff;
      continue;
    }
    if (code >= 128 || code === APOSTROPHE || at - wordAt > WORD_MAX_LETTERS) {
      while (at < text.length && text.charCodeAt(at) > SPACE) at++;
      rest.push(text.slice(stretchAt, at));
      stretchAt = at + 1;
    } else if (at > wordAt) {
      const whole = finish(hash);
      const mayChange = MAY_BE_STEMMED[ending] === 1 || IRREGULAR_HASHES.has(whole);
      hashes.add(mayChange ? hashOfTerm(stemOf(text.slice(wordAt, at).toLowerCase())) : whole);
    }
    if (code <= SPACE) stretchAt = at + 1;
    wordAt = at + 1;
    hash = SEED;
    ending = 0;
  }
}
