import { outlast } from "../runtime/async/outages.ts";
import type { Bus } from "../runtime/cluster/ports.ts";
import type { EventLog } from "../runtime/log/event-log.ts";
import type { Sql } from "../runtime/sql.ts";
import { ChangeFolder } from "../runtime/task/changes.ts";
import type { TaskRepository } from "../runtime/task/repository.ts";
import { cursorsOf, hindmost, readBatch, TASKS_HELD, writeBatch } from "./pass.ts";
import { HINTS, type Projection } from "./projection.ts";
import { isMissingTable, Tables } from "./tables.ts";

const SWAP_PATIENCE_MS = 30_000;

export interface Sources {
  sql: Sql;
  bus: Bus;
  log: EventLog;
  tasks: TaskRepository;
}

/**
 * Builds the tables anew beside the live ones, then swaps them in, and gives the number of events read.
 * A rebuild that was cut off is carried on, and two at once share the work.
 */
export async function rebuild(
  { sql, bus, log, tasks }: Sources,
  projections: readonly Projection[],
  signal: AbortSignal,
) {
  const shadow = Tables.shadow(sql, log.store.logId);
  const folder = new ChangeFolder(log, tasks, TASKS_HELD);
  await shadow.create(projections);
  await shadow.open([]);
  let cursors = await cursorsOf(shadow, projections);
  let batch = await readBatch({ log }, folder, hindmost(cursors));
  let events = 0;
  while (true) {
    signal.throwIfAborted();
    // The next batch is folded here while Postgres writes this one.
    const [pass, ahead] = await Promise.all([
      writeBatch(log, shadow, cursors, batch),
      readBatch({ log }, folder, batch.to),
    ]);
    for (const error of pass.failures.values()) if (!isMissingTable(error)) throw error;
    events += pass.events;
    if (pass.overtaken || pass.failures.size > 0) {
      cursors = await cursorsOf(shadow, projections);
      batch = await readBatch({ log }, folder, hindmost(cursors));
    } else if (pass.caughtUp) break;
    else batch = ahead;
  }
  // The swap locks every table in turn, so it can lose a deadlock to any statement that reads two of them.
  await outlast(SWAP_PATIENCE_MS, async () => signal.aborted || shadow.promote(cursors));
  bus.publish(HINTS.swapped);
  signal.throwIfAborted();
  return events;
}
