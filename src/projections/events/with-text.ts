import { columnOfPack, columnsNamedIn, packedRows, packsOf } from "../engine/packs.ts";
import { LIVE_SCHEMA, type Projection } from "../engine/projection.ts";
import { textIndex } from "../search/text-index.ts";
import { eventsProjection } from "./projection.ts";

const [EVENTS, TEXTS] = [eventsProjection, textIndex].map(({ name }) => `${LIVE_SCHEMA}.${name}`);

/** The events that have text, each with its filter. Conditions on `place` then apply to the filters, which are scanned first. */
export const EVENTS_WITH_TEXT = `(select place, terms from ${TEXTS}) texts join ${EVENTS} using (place)`;

/** Whether that table may have yet to pack what a pack of the other holds. */
const isAheadOf = ({ name }: Projection, archived: string) =>
  `${archived} > (select min(position collate "C") from ${LIVE_SCHEMA}.positions where name = '${name}')`;

/**
 * A subquery with the events that `EVENTS_WITH_TEXT` lacks, since they or their filters are packed. The two tables pack the
 * same events, but one of them does so first. The `offset` keeps an event from being sought in its pack until its filter
 * has passed.
 */
export function packedEventsWithText({ packs, usedBy }: { packs: string; usedBy: string }): string {
  const columns = columnsNamedIn(eventsProjection, usedBy).filter((name) => name !== "place");
  const filters = (which: string) => packedRows(textIndex, { packs: which, usedBy: "terms" });
  const overlapping = "stream = own.stream and place_min <= own.place_max and place_max >= own.place_min";
  return `(
    select ${["texts.*", ...columns.map((name) => columnOfPack(eventsProjection, name, (array) => `${array}[number]`))]}
    from (select * from ${LIVE_SCHEMA}.${packsOf(eventsProjection)} where ${packs}) pack,
      lateral (select pack.stream, pack.place_min, pack.place_max, pack.archived) own,
      lateral (
        ${filters(overlapping)} union all
        select place, terms from ${TEXTS}
        where ${isAheadOf(textIndex, "own.archived")} and place between own.place_min and own.place_max
      ) texts,
      lateral (select array_position(pack.place, texts.place) as number offset 0) found
    where number is not null
    union all
    select ${["place", "terms", ...columns]} from ${filters(isAheadOf(eventsProjection, "archived"))} texts join ${EVENTS} using (place)
  )`;
}

/** A subquery with all the events that have text, packed or not. */
export function allEventsWithText(query: { packs: string; usedBy: string }): string {
  const columns = columnsNamedIn(eventsProjection, query.usedBy).filter((name) => name !== "place");
  return `(select ${["place", "terms", ...columns]} from ${EVENTS_WITH_TEXT} union all ${packedEventsWithText(query)})`;
}
