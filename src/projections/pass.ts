import { namesIn } from "../domain/log/streams.ts";
import type { EventLog } from "../runtime/log/event-log.ts";
import type { Position, StoredEvent } from "../runtime/log/event-store.ts";
import type { Feed } from "../runtime/log/feed.ts";
import type { ChangeFolder, TaskChange } from "../runtime/task/changes.ts";
import type { Projection } from "./projection.ts";
import type { Tables } from "./tables.ts";

const BATCH_EVENTS = 1000;
export const TASKS_HELD = 20_000;

export interface Cursor {
  projection: Projection;
  position: Position;
}

interface Pass {
  events: number;
  caughtUp: boolean;
  /** Another process moved a table first, so the cursors must be read again. */
  overtaken: boolean;
  failures: Map<Projection, unknown>;
}

interface Source {
  log: EventLog;
  feed?: Feed;
}

/** A stretch of the log, with the tasks as each event left them. It ends at `to`, which an empty one lacks. */
export interface Batch {
  changes: TaskChange[];
  others: StoredEvent[];
  to: Position | undefined;
}

export const hindmost = (cursors: Cursor[]): Position | undefined => cursors.map(({ position }) => position).sort()[0];

/** Reads one batch of the log, once, and gives each projection the part that is new to it. Moves the cursors. */
export async function projectBatch(
  source: Source,
  folder: ChangeFolder,
  tables: Tables,
  cursors: Cursor[],
  upTo?: Position,
) {
  return writeBatch(source.log, tables, cursors, await readBatch(source, folder, hindmost(cursors), upTo));
}

export async function readBatch(
  { log, feed }: Source,
  folder: ChangeFolder,
  from: Position | undefined,
  upTo?: Position,
): Promise<Batch> {
  const read = from === undefined ? [] : await (feed ?? log.store).readAll(from, BATCH_EVENTS);
  const events = upTo === undefined ? read : read.filter(({ position }) => position <= upTo);
  const batch: Batch = { changes: [], others: [], to: events.at(-1)?.position };
  for (const stored of events) {
    const change = await folder.fold(stored);
    if (change) batch.changes.push(change);
    else batch.others.push(stored);
  }
  return batch;
}

export async function writeBatch(
  log: EventLog,
  tables: Tables,
  cursors: Cursor[],
  { changes, others, to }: Batch,
): Promise<Pass> {
  const events = changes.length + others.length;
  const pass: Pass = { events, caughtUp: events < BATCH_EVENTS, overtaken: false, failures: new Map() };
  if (to === undefined) return pass;

  const untouched: Cursor[] = [];
  const settle = (cursor: Cursor, moved: boolean) => {
    if (moved) cursor.position = to;
    else pass.overtaken = true;
  };
  const advance = async (cursor: Cursor) => {
    const { projection, position } = cursor;
    try {
      const rows = await projection.apply(
        changes.filter(({ event }) => event.position > position),
        others.filter((event) => event.position > position),
        log,
      );
      const erased = others
        .filter(({ type }) => projection.purge && type === "SubjectKeyDestroyed")
        .map(({ stream }) => namesIn(stream)[0]);
      if (rows.upsert.length === 0 && !rows.remove?.length && erased.length === 0) untouched.push(cursor);
      else settle(cursor, await tables.advance(projection, position, to, { ...rows, erased }));
    } catch (error) {
      pass.failures.set(projection, error);
    }
  };
  const skip = async () => {
    try {
      const moved = untouched.length > 0 ? await tables.skip(untouched, to) : [];
      for (const cursor of untouched) settle(cursor, moved.includes(cursor.projection.name));
    } catch (error) {
      for (const { projection } of untouched) pass.failures.set(projection, error);
    }
  };
  await Promise.all(cursors.filter(({ position }) => position < to).map(advance));
  await skip();
  return pass;
}

/** Cursors for those of the projections whose table is there at the right version. */
export async function cursorsOf(tables: Tables, projections: readonly Projection[]): Promise<Cursor[]> {
  const progress = await tables.progress();
  return projections.flatMap((projection) => {
    const found = progress.get(projection.name);
    return found?.version === projection.version ? [{ projection, position: found.position }] : [];
  });
}
