import { wordsOf } from "../../domain/search/words.ts";
import { waitForSlice } from "../../runtime/core/slices.ts";

const WORDS_FOR_A_SLICE = 20_000;

/** Whether `visit` accepts any word. It yields to the event loop while it goes through a text of many megabytes. */
export async function someWord(texts: Iterable<string>, visit: (word: string) => unknown): Promise<boolean> {
  let count = 0;
  for (const word of wordsOf(texts)) {
    if (visit(word)) return true;
    if (++count % WORDS_FOR_A_SLICE === 0) await waitForSlice(Infinity);
  }
  return false;
}
