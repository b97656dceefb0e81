import { badInput } from "../core/errors.ts";
import { bareWord, stemOf } from "./english.ts";
import { isCharacter, searchable, UNSPACED, WORD } from "./terms.ts";

/** Defines when a text matches a search of events. An index only proposes candidates, and this file decides. */

/** A separator between words that no phrase can match across. */
const BREAK = "";
const QUERY_MAX_CHARS = 1000;
const WORDS = new RegExp(`([${UNSPACED}])|${WORD}`, "gu");

/** Every word of the texts in order, as its stem. Where a script has no spaces, each character is a word. */
export function* wordsOf(texts: Iterable<string>): Generator<string> {
  for (const text of texts) {
    /** Where the last word ended, if it was a character of a script without spaces. */
    let characterEnd: number | undefined;
    for (const { 0: word, 1: character, index } of searchable(text).matchAll(WORDS)) {
      if (character && characterEnd !== undefined && index !== characterEnd) yield BREAK;
      characterEnd = character ? index + character.length : undefined;
      yield character ?? stemOf(bareWord(word) || word.replace("’", "'"));
    }
    yield BREAK;
  }
}

/** Gathers what to index a text by: its words, and each pair of characters that stand together. */
export class Terms {
  readonly all = new Set<string>();
  private character = "";

  readonly add = (word: string): void => {
    const character = word.length <= 2 && isCharacter(word) ? word : "";
    if (word !== BREAK) this.all.add(word);
    if (character && this.character) this.all.add(this.character + character);
    this.character = character;
  };
}

export interface TextQuery {
  /** Words that were typed with no space between them, as in `ana@example.com`, must stand together. */
  phrases: string[][];
  /** A text that matches has all of these. */
  terms: string[];
}

export function textQuery(text: string): TextQuery {
  if (text.length > QUERY_MAX_CHARS) throw badInput(`"text" has more than ${QUERY_MAX_CHARS} characters.`);
  const phrases: string[][] = [[]];
  const terms = new Terms();
  for (const word of wordsOf(text.split(/\s+/))) {
    terms.add(word);
    if (word === BREAK) phrases.push([]);
    else phrases.at(-1)?.push(word);
  }
  if (terms.all.size === 0) throw badInput('"text" has no word to search for.');
  return { phrases: phrases.filter((phrase) => phrase.length > 0), terms: [...terms.all] };
}

/** Takes a text's words one by one, and says after each whether every phrase has been met. */
export function matcher({ phrases }: TextQuery): (word: string) => boolean {
  const longest = Math.max(...phrases.map(({ length }) => length));
  const recent: string[] = [];
  let missing = phrases;
  const endsHere = (phrase: string[]) => phrase.every((word, index) => word === recent.at(index - phrase.length));
  return (word) => {
    if (recent.push(word) > longest) recent.shift();
    if (missing.some(endsHere)) missing = missing.filter((phrase) => !endsHere(phrase));
    return missing.length === 0;
  };
}
