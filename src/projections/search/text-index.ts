import { type Owner, termDigester } from "../../domain/log/owner.ts";
import { textsOf } from "../../domain/search/event-texts.ts";
import { Terms } from "../../domain/search/words.ts";
import { keyOwnerOf } from "../../runtime/log/keyring.ts";
import type { Condition } from "../engine/listing.ts";
import { LIVE_SCHEMA, type Projection, type Row, tenantIndex } from "../engine/projection.ts";
import { someWord } from "./words.ts";

/** Narrows a search of events. It may propose an event that lacks a term, and never leaves out one that has them all. */
interface TextIndex {
  projection: Projection;
  /** A `select` of the positions of the events that may have these terms, with the value of its `?`. */
  propose(deployment: Owner, terms: readonly string[]): Condition;
}

/** Four bytes for a term keep the index of the whole log small. One key serves all owners, since a search spans them. */
function fingerprinter(deployment: Owner): (term: string) => number {
  const digestOf = termDigester(deployment, "events", "binary");
  return (term) => {
    const bytes = digestOf(term);
    return (bytes.charCodeAt(0) << 24) | (bytes.charCodeAt(1) << 16) | (bytes.charCodeAt(2) << 8) | bytes.charCodeAt(3);
  };
}

/** A row for each event, with the keyed fingerprints of its terms under a GIN index. */
export const textIndex: TextIndex = {
  propose: (deployment, terms) => [
    `select place from ${LIVE_SCHEMA}.event_texts where terms @> ?::int4[]`,
    terms.map(fingerprinter(deployment)),
  ],
  projection: {
    name: "event_texts",
    version: 5,
    columns: { place: 'text collate "C"', owner_ref: "text", terms: "int4[] not null" },
    fixed: [],
    appendOnly: true,
    indexes: ["using gin (terms)", "(owner_ref) where owner_ref is not null", tenantIndex()],
    purge: (table, refs) => `delete from ${table} where owner_ref = any(${refs}) or tenant = any(${refs})`,
    async apply(changes, others, log) {
      const fingerprint = fingerprinter(log.keyring.deployment);
      const rows: Row[] = [];
      for (const { stored, event: folded } of [...changes, ...others.map((each) => ({ stored: each, event: null }))]) {
        if (stored.content === null || log.traitsOf(stored.type).unsearched) continue;
        const event = folded?.content ? folded : await log.openAny(stored);
        const terms = new Terms();
        await someWord(textsOf(event), terms.add);
        if (terms.all.size === 0) continue;
        // Sorted, so that the row keeps nothing of the order of the words.
        const sorted = new Int32Array([...terms.all].map(fingerprint)).sort();
        // As an array literal, which costs less to write and to parse than JSON does.
        rows.push({ place: stored.position, owner_ref: keyOwnerOf(event.keyId), terms: `{${sorted.join()}}` });
      }
      return { upsert: rows };
    },
  },
};
