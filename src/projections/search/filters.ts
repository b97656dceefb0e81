import type { Owner } from "../../domain/log/owner.ts";
import { termScrambler } from "../../domain/log/owner.ts";
import { hashOfTerm } from "../../domain/search/term-hashes.ts";
import type { Condition } from "../engine/conditions.ts";

/** A Bloom filter of one event's terms. The places of a term's bits come from its hash, encrypted. */

/** With these, a filter wrongly has about one term in 7,000. */
const BITS_PER_TERM = 20;
const PROBES = 8;
/** A tiny filter would be wrong more often, and would tell how few words the text has. */
const LEAST_BYTES = 24;
/** The rest of a long query is left to the event's own text. */
const TERMS_TESTED = 12;

/** Calls back with `PROBES` numbers of 31 bits for each hash. */
function probe(deployment: Owner, hashes: ReadonlySet<number>, visit: (number: number) => void): void {
  const blocks = Buffer.allocUnsafe(16 * hashes.size).fill(0);
  let at = 0;
  for (const hash of hashes) at = blocks.writeInt32LE(hash, at) + 12;
  const keyed = termScrambler(deployment)(blocks);
  const words = new DataView(keyed.buffer, keyed.byteOffset, keyed.length);
  for (at = 0; at < keyed.length; at += 4) {
    const word = words.getInt32(at, true);
    visit(word >>> 1);
    visit((Math.imul(word, 0x9e3779b1) ^ words.getInt32(at ^ 4, true)) >>> 1);
  }
}

export function filterOf(deployment: Owner, hashes: ReadonlySet<number>): Buffer {
  const filter = Buffer.allocUnsafe(Math.max(LEAST_BYTES, Math.ceil((hashes.size * BITS_PER_TERM) / 64) * 8)).fill(0);
  const bits = 8 * filter.length;
  probe(deployment, hashes, (number) => {
    const bit = number % bits;
    filter[bit >> 3] = (filter[bit >> 3] as number) | (1 << (bit & 7));
  });
  return filter;
}

/**
 * Whether the filter in the column `terms` may have all of these. Postgres would take each probe to keep one row in 200,
 * and so expect none at all. As one comparison they count once, and it plans to stop at a full page.
 */
export function mayHave(deployment: Owner, terms: readonly string[]): Condition {
  const longest = terms.toSorted((a, b) => b.length - a.length).slice(0, TERMS_TESTED);
  const numbers: number[] = [];
  probe(deployment, new Set(longest.map(hashOfTerm)), (number) => numbers.push(number));
  const inTurn = Array.from({ length: PROBES }, (_, first) =>
    numbers.filter((_number, index) => index % PROBES === first),
  ).flat();
  const probes = inTurn.map((_number, index) => `get_bit(terms, (?::int[])[${index + 1}] % bit_length(terms)) = 1`);
  return [`(${probes.join(" and ")})::int = 1`, inTurn];
}
