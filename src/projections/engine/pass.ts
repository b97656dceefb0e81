import { groupsOf } from "../../domain/core/lists.ts";
import { memoize } from "../../domain/core/memoize.ts";
import { CorruptLogError } from "../../domain/log/envelope.ts";
import { UnknownEventError } from "../../domain/log/event-type.ts";
import { namesIn } from "../../domain/log/streams.ts";
import { tenantOfEvent } from "../../runtime/log/codec.ts";
import { type Damage, damageOf } from "../../runtime/log/damage.ts";
import type { Position, StoredEvent } from "../../runtime/log/event-store.ts";
import { byPosition, START } from "../../runtime/log/event-store.ts";
import type { Log } from "../../runtime/log/log.ts";
import type { Partition } from "../../runtime/log/selection.ts";
import { UNSPLIT } from "../../runtime/log/selection.ts";
import { type ArchiveChange, shareOf } from "./archive-changes.ts";
import { type Batch, type BatchReader, type Events, eventsWhere, withSubject } from "./batches.ts";
import type { Projection, Rows } from "./projection.ts";
import type { Progress, Tables } from "./tables.ts";

export interface Cursor {
  projection: Projection;
  partition: Partition;
  position: Position;
}

interface Pass {
  /** Another process moved a table first, so the cursors must be read again. */
  overtaken: boolean;
  failures: Map<Projection, unknown>;
  /** The streams that have an event which a table could not take. */
  refused: Set<string>;
  /** The topics that the written rows ask for. */
  hints: Set<string>;
}

export const lowestPosition = (cursors: Cursor[]): Position | undefined =>
  cursors.map(({ position }) => position).sort()[0];

/** Gives each projection the part of the batch that is new to it, and moves the cursors. */
export async function writeBatch(log: Log, tables: Tables, cursors: Cursor[], batch: Batch): Promise<Pass> {
  const pass: Pass = { overtaken: false, failures: new Map(), refused: new Set(), hints: new Set() };
  const { to } = batch;
  if (to === undefined) return pass;

  const { from: start } = batch;
  const untouched: Cursor[] = [];
  const settle = (cursor: Cursor, moved: boolean, upTo = to) => {
    if (moved) cursor.position = upTo;
    else pass.overtaken = true;
  };
  /** What a table will not take is halved until one event is left, whose stream is then set aside. */
  const advance = async (cursor: Cursor, upTo: Position, change?: ArchiveChange): Promise<void> => {
    const { projection, position: from } = cursor;
    const isWhole = from === start && upTo === to && pass.refused.size === 0;
    const events = isWhole
      ? batch
      : eventsWhere(batch, ({ position, stream }) => position > from && position <= upTo && !pass.refused.has(stream));
    try {
      const rows = await rowsOf(projection, events, log);
      if (rows?.hint) pass.hints.add(rows.hint);
      if (rows || change) settle(cursor, await tables.advance(cursor, upTo, rows ?? { upsert: [] }, change), upTo);
      else if (upTo === to) untouched.push(cursor);
      else settle(cursor, (await tables.skip([cursor], upTo)).length > 0, upTo);
    } catch (error) {
      const candidates = inOrder(events);
      const middle = candidates[Math.floor((candidates.length - 1) / 2)];
      if (!middle || change || !isAboutEvents(error, projection)) throw error;
      if (candidates.length > 1) {
        await advance(cursor, middle.position);
        if (cursor.position !== middle.position) return;
      } else {
        // A projection that fails on no events at all is itself at fault.
        await projection.apply([], [], log, null);
        await tables.damaged.add(
          await Promise.all(
            refusal(projection, middle, error).map((damage) => withSubject(damage, batch.changes, log)),
          ),
        );
        pass.refused.add(middle.stream);
      }
      await advance(cursor, upTo);
    }
  };
  /** A change of the archive is written by itself, after all the rows that came before it. */
  const advanceToEnd = async (cursor: Cursor): Promise<void> => {
    for (const each of batch.archiveChanges) {
      const change = each.position > cursor.position && shareOf(each, cursor.projection, cursor.partition);
      if (!change) continue;
      if (cursor.position < change.before) await advance(cursor, change.before);
      if (cursor.position >= change.before) await advance(cursor, change.position, change);
      if (cursor.position < change.position) return;
    }
    if (cursor.position < to) await advance(cursor, to);
  };
  const skip = async () => {
    try {
      const moved = untouched.length > 0 ? await tables.skip(untouched, to) : [];
      for (const cursor of untouched) settle(cursor, moved.includes(cursor.projection.name));
    } catch (error) {
      for (const { projection } of untouched) pass.failures.set(projection, error);
    }
  };
  await Promise.all(
    cursors
      .filter(({ position }) => position < to)
      .map((cursor) => advanceToEnd(cursor).catch((error) => pass.failures.set(cursor.projection, error))),
  );
  await skip();
  return pass;
}

/** Undefined when the events leave the table as it is. */
async function rowsOf(projection: Projection, events: Events, log: Log): Promise<Rows | undefined> {
  const rows = await rowsByTenant(projection, events, log);
  const erased = projection.purge ? events.erasures.map(({ stream }) => namesIn(stream)[0]) : [];
  return rows.upsert.length === 0 && !rows.remove?.length && erased.length === 0 ? undefined : { ...rows, erased };
}

const byTenant = memoize((events: Events) => {
  const changes = groupsOf(events.changes, ({ event }) => event.tenant ?? null);
  const others = groupsOf(events.others, tenantOfEvent);
  return [...new Set([...changes.keys(), ...others.keys()])].map((tenant) => ({
    tenant,
    changes: changes.get(tenant) ?? [],
    others: others.get(tenant) ?? [],
  }));
});

/** A projection is given one tenant's events at a time, so that no row can be made from those of two. */
async function rowsByTenant(projection: Projection, events: Events, log: Log): Promise<Rows> {
  const parts = await Promise.all(
    byTenant(events).map(async ({ tenant, changes, others }) => {
      const rows = await projection.apply(changes, others, log, tenant);
      if (tenant !== null) for (const row of rows.upsert) row.tenant = tenant;
      return rows;
    }),
  );
  return {
    upsert: parts.flatMap(({ upsert }) => upsert),
    remove: parts.flatMap(({ remove = [] }) => remove),
    updates: parts.flatMap(({ updates = [] }) => updates),
    hint: parts.find(({ hint }) => hint)?.hint,
  };
}

function inOrder({ changes, others }: Events): StoredEvent[] {
  return [...changes.map(({ stored }) => stored), ...others].sort(byPosition);
}

/** The driver's errors have a code, and some name a column. */
const detailsOf = (error: unknown): { name?: string; code?: string; column?: string } =>
  error instanceof Error ? error : {};

/** A value that its type cannot hold, one key twice in a statement, or a row past a limit of Postgres. */
const REFUSED_VALUE = /^(22|21000|54)/;
const NULL_REFUSED = "23502";

/**
 * Whether the same events would fail again anywhere. An outage, a missing right, a table that someone has altered and an
 * event of a later release say nothing against a stream. An error with no code was thrown by the projection's own code.
 */
function isAboutEvents(error: unknown, { columns }: Projection): boolean {
  const { code, column } = detailsOf(error);
  if (code === undefined) return !(error instanceof UnknownEventError);
  return REFUSED_VALUE.test(code) || (code === NULL_REFUSED && column !== undefined && Object.hasOwn(columns, column));
}

/** The error's own message may quote content, so only its kind is kept. */
function refusal({ name }: Projection, { stream, revision }: StoredEvent, error: unknown): Damage[] {
  if (error instanceof CorruptLogError) return damageOf(error, stream);
  const { code, name: kind } = detailsOf(error);
  const problem = `the read model "${name}" cannot take the event (${code ? `Postgres error ${code}` : kind})`;
  return [{ stream, revision, problem }];
}

/** Cursors for those of the projections whose table is there at the right version, and split that way. */
export function cursorsOf(
  progress: Map<string, Progress>,
  projections: readonly Projection[],
  partition = UNSPLIT,
): Cursor[] {
  return projections.flatMap((projection) => {
    const found = progress.get(projection.name);
    const fits = found?.version === projection.version && found.positions.length === partition.count;
    return fits ? [{ projection, partition, position: found.positions[partition.index] ?? START }] : [];
  });
}

/** Takes cursors of one partition up to that position and no further. Gives each batch. */
export async function* catchUp(log: Log, tables: Tables, reader: BatchReader, cursors: Cursor[], upTo: Position) {
  for (let from = lowestPosition(cursors); from !== undefined && from < upTo; from = lowestPosition(cursors)) {
    const batch = await reader.read(from, upTo);
    const pass = await writeBatch(log, tables, cursors, batch);
    for (const error of pass.failures.values()) throw error;
    if (batch.to === undefined || pass.overtaken) return;
    yield batch;
  }
}
