import { START } from "../../runtime/log/event-store.ts";
import type { Problem } from "../../runtime/log/integrity.ts";
import { partitionsOf } from "../../runtime/log/selection.ts";
import { BatchReader } from "./batches.ts";
import type { Cursor } from "./pass.ts";
import { catchUp, cursorsOf } from "./pass.ts";
import { LIVE_SCHEMA, type Projection } from "./projection.ts";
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
    const copies = ["positions", ...projections.map(({ name }) => name)].map(
      (name) => `create unlogged table ${schema}.live_${name} as table ${LIVE_SCHEMA}.${name}`,
    );
    await slowly(`set transaction isolation level repeatable read; ${copies.join("; ")}`);
    const stood = await tables.progress("live_positions");
    for (const projection of projections)
      await tables.split(projection, stood.get(projection.name)?.positions.length ?? 1);
    const built = await tables.progress();
    let events = 0;
    for (const partition of [...new Set([...built.values()].map(({ positions }) => positions.length))].flatMap(
      partitionsOf,
    )) {
      const reader = new BatchReader({ log, tasks }, tables.damaged, partition);
      const endOf = ({ projection }: Cursor) => stood.get(projection.name)?.positions[partition.index] ?? START;
      const cursors = cursorsOf(built, projections, partition);
      for (const end of cursors.map(endOf).sort()) {
        const going = cursors.filter((cursor) => endOf(cursor) >= end);
        for await (const length of catchUp(log, tables, reader, going, end)) {
          events += length;
          yield events;
        }
      }
    }
    for (const { name, columns } of projections.filter((each) => stood.has(each.name))) {
      const [key] = Object.keys(columns);
      const [odd] = await slowly<{ key: string; count: number }>(
        `select min(${key}) as key, count(*)::int from ${schema}.${name} built full join ${schema}.live_${name} live using (${key}) where built::text is distinct from live::text`,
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
