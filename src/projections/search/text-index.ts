import { textsOf } from "../../domain/search/event-texts.ts";
import { hashOfTerm, hashPlainWords } from "../../domain/search/term-hashes.ts";
import { Terms } from "../../domain/search/words.ts";
import { pause } from "../../runtime/core/notifier.ts";
import { waitForSlice } from "../../runtime/core/slices.ts";
import type { StoredEvent } from "../../runtime/log/event-store.ts";
import { keyOwnerOf } from "../../runtime/log/keyring.ts";
import type { Log } from "../../runtime/log/log.ts";
import type { Packed } from "../engine/packs.ts";
import type { Row } from "../engine/projection.ts";
import { endsSlice, tenantIndex } from "../engine/projection.ts";
import { filterOf } from "./filters.ts";
import { someWord } from "./words.ts";
/**
 * A filter of the terms of each event that has text. It may have a term that the event lacks, and never lacks one that
 * the event has. Writing one touches no index of terms, and a search scans them.
 */
export const textIndex: Packed = {
  name: "event_texts",
  group: "audit",
  version: 7,
  columns: { place: 'text collate "C"', terms: "bytea not null", owner_ref: "text", stream: "text" },
  fixed: [],
  appendOnly: true,
  streamOf: "stream",
  // The filters stay as they are, so that a search reads no more of the archive than it read of the log.
  packing: { shared: ["owner_ref"], keys: {}, indexes: ["(owner_ref) where owner_ref is not null", "(archived)"] },
  // A filter that is kept out of line would be fetched for each probe.
  storage: "with (toast_tuple_target = 8160)",
  indexes: ["(owner_ref) where owner_ref is not null", tenantIndex("place")],
  purge: (table, refs) => `delete from ${table} where owner_ref = any(${refs}) or tenant = any(${refs})`,
  async apply(changes, others, log) {
    const searched = [...changes.map((change) => change.stored), ...others].filter((stored) => isSearched(log, stored));
    const open = await log.opener(searched);
    const rows: Row[] = [];
    for (const [index, stored] of searched.entries()) {
      if (endsSlice(index, stored)) await pause(log.clock, 1);
      const opening = open(stored);
      const event = opening instanceof Promise ? await opening : opening;
      const hashes = await termHashesOf(textsOf(event));
      if (hashes.size === 0) continue;
      const terms = `\\x${filterOf(log.keyring.deployment, hashes).toString("hex")}`;
      rows.push({ place: stored.position, terms, owner_ref: keyOwnerOf(event.keyId), stream: stored.stream });
    }
    return { upsert: rows };
  },
};

export const isSearched = (log: Log, { type, content }: StoredEvent): boolean =>
  content !== null && !log.traitsOf(type).unsearched;

const LONG_TEXT_CHARS = 100_000;

/** The `hashOfTerm` of every term in these texts. */
export async function termHashesOf(texts: Iterable<string>): Promise<Set<number>> {
  const [hashes, rest] = [new Set<number>(), [] as string[]];
  for (const text of texts) {
    if (text.length > LONG_TEXT_CHARS) await waitForSlice(text.length);
    hashPlainWords(text, hashes, rest);
  }
  if (rest.length > 0) {
    const terms = new Terms();
    await someWord(rest, terms.add);
    for (const term of terms.all) hashes.add(hashOfTerm(term));
  }
  return hashes;
}
