import { bareWord, isFunctionWord, stemOf } from "./english.ts";

export const UNSPACED =
  "\\p{sc=Han}\\p{sc=Hiragana}\\p{sc=Katakana}\\p{sc=Hangul}\\p{sc=Thai}\\p{sc=Lao}\\p{sc=Khmer}\\p{sc=Myanmar}ー";
const LETTER = `(?:(?![${UNSPACED}])[\\p{L}\\p{N}\\p{M}])`;
/** A longer run of letters is several words, so that no match needs a deep stack. */
export const WORD_MAX_LETTERS = 256;
export const WORD = `${LETTER}{1,${WORD_MAX_LETTERS}}(?:['’]${LETTER}{1,${WORD_MAX_LETTERS}}){0,4}`;
const RUNS = new RegExp(`([${UNSPACED}]+)|${WORD}`, "gu");

/** Removes differences of case, width and Latin accents, which a search ignores. */
export function foldText(text: string): string {
  if (!/\P{ASCII}/u.test(text)) return text.toLowerCase();
  return text
    .normalize("NFKD")
    .replace(/(?<=\p{sc=Latin})\p{M}+/gu, "")
    .normalize("NFC")
    .toLowerCase();
}

/** Also folds "ß" to "ss". That cannot be part of `foldText`, whose result names the streams of stored memories. */
export const searchable = (text: string): string => foldText(text).replaceAll("ß", "ss");

/**
 * The terms that a memory is indexed and searched by, in order. English words become stems. Scripts without spaces give
 * each character and each pair of characters, which needs no dictionary.
 */
export function termsOf(text: string): string[] {
  const terms: string[] = [];
  const functionWords: string[] = [];
  for (const [run, unspaced] of searchable(text).matchAll(RUNS)) {
    if (unspaced) {
      const characters = [...unspaced];
      for (const [index, character] of characters.entries()) {
        terms.push(character);
        if (index + 1 < characters.length) terms.push(character + characters[index + 1]);
      }
      continue;
    }
    const word = bareWord(run);
    if (word !== "") (isFunctionWord(word) ? functionWords : terms).push(stemOf(word));
  }
  return terms.length > 0 ? terms : functionWords;
}

const ONE_CHARACTER = new RegExp(`^[${UNSPACED}]$`, "u");

/** A lone character says less than a word does. */
export const isCharacter = (term: string): boolean => ONE_CHARACTER.test(term);

/** Question words are rare in what is stored, so they would outweigh the words that matter. */
const QUESTION_WORDS =
  /为?什么样?|為?什麼|怎[么麼]样?|哪[个個些里裡一几位]?|多少|如何|是否|[谁誰吗嗎呢]|ですか|でしたか|무엇|어디|언제|누구/g;

export function searchTermsOf(query: string): string[] {
  const terms = termsOf(query.replace(QUESTION_WORDS, " "));
  return [...new Set(terms.length > 0 ? terms : termsOf(query))];
}
