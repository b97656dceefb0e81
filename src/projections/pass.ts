import type { EventLog } from "../runtime/log/event-log.ts";
import type { Position } from "../runtime/log/event-store.ts";
import type { ChangeFolder, TaskChange } from "../runtime/task/changes.ts";
import type { Projection } from "./projection.ts";
import type { Tables } from "./tables.ts";

const BATCH_EVENTS = 1000;
export const TASKS_HELD = 20_000;

export interface Cursor {
  projection: Projection;
  position: Position;
}

export interface Pass {
  events: number;
  caughtUp: boolean;
  /** Another process moved a table first, so the cursors must be read again. */
  overtaken: boolean;
  failures: Map<Projection, unknown>;
}

/** Reads one batch of the log, once, and gives each projection the part that is new to it. Moves the cursors. */
export async function projectBatch(log: EventLog, folder: ChangeFolder, tables: Tables, cursors: Cursor[]) {
  const [from] = cursors.map(({ position }) => position).sort();
  const events = from === undefined ? [] : await log.store.readAll(from, BATCH_EVENTS);
  const pass: Pass = {
    events: events.length,
    caughtUp: events.length < BATCH_EVENTS,
    overtaken: false,
    failures: new Map(),
  };
  const to = events.at(-1)?.position;
  if (to === undefined) return pass;

  const changes: TaskChange[] = [];
  for (const stored of events) {
    const change = await folder.fold(stored);
    if (change) changes.push(change);
  }
  const advance = async (cursor: Cursor) => {
    const fresh = changes.filter(({ event }) => event.position > cursor.position);
    try {
      if (await tables.advance(cursor.projection, cursor.position, to, fresh)) cursor.position = to;
      else pass.overtaken = true;
    } catch (error) {
      pass.failures.set(cursor.projection, error);
    }
  };
  await Promise.all(cursors.filter(({ position }) => position < to).map(advance));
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
