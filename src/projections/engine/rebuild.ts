import type { Bus } from "../../runtime/cluster/ports.ts";
import type { Clock } from "../../runtime/core/clock.ts";
import { retryWhileUnavailable } from "../../runtime/core/retry.ts";
import type { Sql } from "../../runtime/core/sql.ts";
import { inspectStream } from "../../runtime/log/damage.ts";
import type { Log } from "../../runtime/log/log.ts";
import type { TaskRepository } from "../../runtime/task/repository.ts";
import { BatchReader, withSubject } from "./batches.ts";
import { isUnsettled } from "./damage.ts";
import { cursorsOf, lowestPosition, writeBatch } from "./pass.ts";
import { HINTS, isMissingTable, type Projection } from "./projection.ts";
import { Tables } from "./tables.ts";

const SWAP_DEADLINE_MS = 30_000;

export interface Sources {
  clock: Clock;
  sql: Sql;
  bus: Bus;
  log: Log;
  tasks: TaskRepository;
}

/**
 * Builds the tables anew beside the live ones, then swaps them in, and gives the number of events read.
 * A rebuild that was cut off is carried on, and two at once share the work. Only one of "all" tables brings back the streams
 * that have been repaired.
 */
export async function rebuild(
  { sql, bus, log, tasks }: Sources,
  projections: readonly Projection[],
  signal: AbortSignal,
  extent: "all" | "some" = "some",
) {
  const shadow = Tables.shadow(sql, log.id);
  const reader = new BatchReader({ log, tasks }, shadow.damaged);
  await shadow.create(projections);
  await shadow.open([]);
  // Some damage shows only in a read of the stream itself, such as a deletion that EventStoreDB has not scavenged yet.
  for (const known of await Tables.live(sql, log.id).damaged.list()) {
    signal.throwIfAborted();
    const found = extent === "all" ? await inspectStream(log, known) : [known];
    const merged = found.map((each) => (each.stream === known.stream ? { ...known, ...each } : each));
    // The live entry may be so new that it names no owner yet.
    await shadow.damaged.add(
      await Promise.all(merged.map((each) => (each.subjectRefs ? each : withSubject(each, [], log)))),
    );
  }
  let cursors = cursorsOf(await shadow.progress(), projections);
  let batch = await reader.read(lowestPosition(cursors));
  let events = 0;
  while (true) {
    signal.throwIfAborted();
    // The next batch is folded here while Postgres writes this one.
    const [pass, ahead] = await Promise.all([writeBatch(log, shadow, cursors, batch), reader.read(batch.to)]);
    for (const error of pass.failures.values()) if (!isMissingTable(error)) throw error;
    if (batch.aside.some((each) => isUnsettled(each, projections)) || pass.refused.size > 0)
      await shadow.damaged.settle(projections);
    events += batch.length;
    if (pass.overtaken || pass.failures.size > 0 || pass.refused.size > 0) {
      reader.noteDamage();
      cursors = cursorsOf(await shadow.progress(), projections);
      batch = await reader.read(lowestPosition(cursors));
    } else if (batch.isLast) break;
    else batch = ahead;
  }
  await shadow.damaged.settle(projections);
  const all = extent === "all" ? projections.length : undefined;
  // The swap locks every table in turn, so it can lose a deadlock to any statement that reads two of them.
  await retryWhileUnavailable(log.clock, SWAP_DEADLINE_MS, async () => signal.aborted || shadow.promote(cursors, all));
  bus.publish(HINTS.swapped);
  signal.throwIfAborted();
  return events;
}
