import { START } from "../../runtime/log/event-store.ts";
import { partitionsOf } from "../../runtime/log/selection.ts";
import { BatchReader } from "./batches.ts";
import { catchUp, cursorsOf } from "./pass.ts";
import type { Projection } from "./projection.ts";
import { HINTS } from "./projection.ts";
import type { Sources } from "./rebuild.ts";
import { Tables } from "./tables.ts";
/** Splits the live tables that many ways. A table's partitions are first brought level, so that no row is written twice. */
export async function repartition(
  { sql, bus, log, tasks }: Sources,
  projections: readonly Projection[],
  count: number,
  signal: AbortSignal,
): Promise<void> {
  const tables = Tables.live(sql, log.id);
  for (const projection of projections) {
    while (!signal.aborted) {
      const progress = await tables.progress();
      const { positions = [], version } = progress.get(projection.name) ?? {};
      if (version !== projection.version || positions.length === count) break;
      const furthest = positions.toSorted().at(-1) ?? START;
      for (const partition of partitionsOf(positions.length)) {
        const reader = new BatchReader({ log, tasks }, tables.damaged, partition);
        for await (const _batch of catchUp(log, tables, reader, cursorsOf(progress, [projection], partition), furthest))
          signal.throwIfAborted();
      }
      await tables.split(projection, count);
      bus.publish(HINTS.swapped);
    }
  }
}
