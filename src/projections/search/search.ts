import { chunksOf } from "../../domain/core/lists.ts";
import type { EventRef } from "../../domain/log/envelope.ts";
import { textsOf } from "../../domain/search/event-texts.ts";
import { matcher, type TextQuery, textQuery } from "../../domain/search/words.ts";
import { firstOf } from "../../runtime/core/iterables.ts";
import type { Log } from "../../runtime/log/log.ts";
import type { Condition } from "../engine/conditions.ts";
import type { Listed, Listing } from "../engine/listing.ts";
import { mayHave } from "./filters.ts";
import { someWord } from "./words.ts";

const READS_AT_ONCE = 16;
const CANDIDATES = { first: 200, most: 50_000 };

/** Decides on some of the rows that the index has proposed. It gets them by the page, and then one at a time. */
export type Decider<T> = (page: Listed<T>[]) => Promise<(row: Listed<T>) => Promise<boolean>>;

/** One search by text: the index proposes events, and their own text decides. */
export class TextSearch {
  /** Keeps those of `EVENTS_WITH_TEXT` that are worth a look. */
  readonly proposed: Condition;
  private readonly query: TextQuery;

  constructor(
    private readonly log: Log,
    text: string,
  ) {
    this.query = textQuery(text);
    this.proposed = mayHave(log.keyring.deployment, this.query.terms);
  }

  /** `call` narrows a model's reply to one of its calls. An event that is erased or damaged matches nothing. */
  async matches(ref: EventRef, call?: number): Promise<boolean> {
    const { log } = this;
    const event = await log.unlessDamaged(async () => log.openAny(await log.storedAt(ref)));
    return event !== undefined && someWord(textsOf(event, call), matcher(this.query));
  }
}

/** Those of the candidates that the decider keeps. A count reads them all. */
export function confirmed<T>(candidates: Listing<T>, decider: Decider<T>): Listing<T> {
  async function* kept(after: string, wanted: number, newestFirst = false): AsyncGenerator<Listed<T>> {
    // Pages grow, since each one costs a search of the index.
    let size = Math.min(Math.max(wanted, CANDIDATES.first), CANDIDATES.most);
    for (let from: string | undefined = after; from !== undefined; size = Math.min(4 * size, CANDIDATES.most)) {
      const page: Listed<T>[] = await candidates.page(from, size, newestFirst);
      const decide = await decider(page);
      for (const some of chunksOf(page, READS_AT_ONCE)) {
        const verdicts = await Promise.all(some.map(decide));
        yield* some.filter((_row, index) => verdicts[index]);
      }
      from = page.length === size ? page.at(-1)?.sortKey : undefined;
    }
  }
  return {
    page: (after, limit, newestFirst) => firstOf(kept(after, limit, newestFirst), limit),
    async count() {
      let count = 0;
      for await (const _row of kept("", CANDIDATES.first)) count++;
      return count;
    },
  };
}

/** For a query that groups all that a search has found. */
export async function amongFound<T>(found: Listing<T>): Promise<Condition> {
  return ["place = any(?)", (await found.page("", Infinity)).map(({ sortKey }) => sortKey)];
}
