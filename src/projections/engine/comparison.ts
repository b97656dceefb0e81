import { START } from "../../runtime/log/event-store.ts";
import type { Problem } from "../../runtime/log/integrity.ts";
import { partitionsOf } from "../../runtime/log/selection.ts";
import { BatchReader } from "./batches.ts";
import { allRows, isPacked, packsOf, tablesOf } from "./packs.ts";
import type { Cursor } from "./pass.ts";
import { catchUp, cursorsOf } from "./pass.ts";
import { keyOf, LIVE_SCHEMA, type Projection } from "./projection.ts";
import type { Sources } from "./rebuild.ts";
import { CHECK_SCHEMA, Tables } from "./tables.ts";

/** Builds each read model again, up to where the live one stood, and says which differ. Gives progress as it goes. */
export async function* compareWithLog(
  { sql, log, tasks }: Sources,
  projections: readonly Projection[],
  problems: Problem[],
): AsyncGenerator<number> {
  const schema = `${CHECK_SCHEMA}_${Math.random().toString(36).slice(2, 10)}`;
  const tables = Tables.aside(sql, log.id, schema);
  const slowly = <Found>(text: string) => sql.query<Found>(text, undefined, { slow: true });
  try {
    await tables.create(projections.map((projection) => ({ ...projection, indexes: [] })));
    const copies = ["positions", ...projections.flatMap(tablesOf)].map(
      (name) => `create unlogged table ${schema}.live_${name} as table ${LIVE_SCHEMA}.${name}`,
    );
    await slowly(`set transaction isolation level repeatable read; ${copies.join("; ")}`);
    const stood = await tables.progress("live_positions");
    for (const projection of projections)
      await tables.split(projection, stood.get(projection.name)?.positions.length ?? 1);
    const built = await tables.progress();
    let events = 0;
    let hasDisposed = false;
    for (const partition of [...new Set([...built.values()].map(({ positions }) => positions.length))].flatMap(
      partitionsOf,
    )) {
      const reader = new BatchReader({ log, tasks }, tables.damaged, partition);
      const endOf = ({ projection }: Cursor) => stood.get(projection.name)?.positions[partition.index] ?? START;
      const cursors = cursorsOf(built, projections, partition);
      for (const end of cursors.map(endOf).sort()) {
        const going = cursors.filter((cursor) => endOf(cursor) >= end);
        for await (const { length, archiveChanges } of catchUp(log, tables, reader, going, end)) {
          hasDisposed ||= archiveChanges.some(({ archived }) => !archived);
          events += length;
          yield events;
        }
      }
    }
    for (const projection of projections.filter((each) => stood.has(each.name))) {
      const { name } = projection;
      const [odd] = await slowly<{ key: string; count: number }>(
        `select min(key) as key, count(*)::int from (${differences(schema, projection, hasDisposed)}) odd`,
      );
      if (odd?.count)
        problems.push({
          stream: null,
          revision: null,
          message: `the read model "${name}" differs from the log in ${odd.count} rows, such as ${odd.key}. Rebuild it`,
        });
    }
  } finally {
    await slowly(`drop schema if exists ${schema} cascade`);
  }
}

/** A query for the keys of the rows that differ. */
function differences(schema: string, projection: Projection, hasDisposed: boolean): string {
  const copy = { ...projection, name: `live_${projection.name}` };
  const key = keyOf(projection.columns);
  const rows = `select ${key} as key from ${allRows(projection, { schema })} built full join ${allRows(copy, { schema })} live using (${key})
    where built::text is distinct from live::text ${hasDisposed ? `and not (${keepsDisposed(projection)})` : ""}`;
  if (!isPacked(projection)) return rows;
  // What a pack is found by must be right too. A pack may be missing, since it is unpacked just before its rows change.
  return `${rows} union all select place_min from ${schema}.${packsOf(copy)} live left join ${schema}.${packsOf(projection)} built using (place_min)
    where built::text is distinct from live::text`;
}

/**
 * Whether a row differs only by what disposed streams may have given it. A total that many streams feed keeps their share
 * until a rebuild, so it may be greater than the log makes it, or be all that its row has. It may never be less.
 */
function keepsDisposed({ columns, fixed, summed = [], greatest = [] }: Projection): string {
  const totals = [...summed, ...greatest];
  if (totals.length === 0) return "false";
  const key = keyOf(columns);
  const agrees = (column: string) => {
    if (totals.includes(column)) return `greatest(live.${column}, built.${column}) is not distinct from live.${column}`;
    const isSame = `live.${column} is not distinct from built.${column}`;
    return [key, "tenant", ...fixed].includes(column) ? `(${isSame} or built.${key} is null)` : isSame;
  };
  return [...Object.keys(columns), "tenant"].map(agrees).join(" and ");
}
