import type { Position } from "../../runtime/log/event-store.ts";
import type { Problem } from "../../runtime/log/integrity.ts";
import { BatchReader } from "./batches.ts";
import { cursorsOf, lowestPosition, writeBatch } from "./pass.ts";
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
    const stood = await sql.query<{ name: string; position: Position }>(
      `select name, position from ${schema}.live_positions order by position collate "C"`,
    );
    const reader = new BatchReader({ log, tasks }, tables.damaged);
    let cursors = await cursorsOf(tables, projections);
    let events = 0;
    for (const { name, position } of stood) {
      const own = cursors.find(({ projection }) => projection.name === name);
      while (own && own.position < position) {
        const batch = await reader.read(lowestPosition(cursors), position);
        const pass = await writeBatch(log, tables, cursors, batch);
        for (const error of pass.failures.values()) throw error;
        if (batch.length === 0) break;
        events += batch.length;
        yield events;
      }
      if (!own) continue;
      cursors = cursors.filter((cursor) => cursor !== own);
      const [key] = Object.keys(own.projection.columns);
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
