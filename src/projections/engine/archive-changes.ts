import type { Position, StoredEvent } from "../../runtime/log/event-store.ts";
import type { Log } from "../../runtime/log/log.ts";
import { isInPartition, type Partition } from "../../runtime/log/selection.ts";
import { isPacked, packingClauses, packsOf } from "./packs.ts";
import type { Projection } from "./projection.ts";

/** An event that archives streams or disposes of them. Every partition reads it, and applies it to its own rows. */
export interface ArchiveChange {
  position: Position;
  /** The position of the event before it. */
  before: Position;
  /** Those of all partitions. */
  streams: string[];
  /** The positions of the first and last archived event. A disposal has none. */
  archived?: [Position, Position];
}

export function changesArchive(log: Log, type: string): boolean {
  const { archivesStreams, disposesOfStreams } = log.traitsOf(type);
  return archivesStreams === true || disposesOfStreams === true;
}

/** Undefined for a segment of another log, whose events are hot in this one, and for an event that is damaged. */
export async function archiveChangeOf(
  log: Log,
  stored: StoredEvent,
  before: Position,
): Promise<ArchiveChange | undefined> {
  const event = await log.unlessDamaged(() => log.openAny(stored));
  if (!event?.content) return undefined;
  const { position } = stored;
  if (log.traitsOf(stored.type).disposesOfStreams)
    return { position, before, streams: (event.content as { streams: string[] }).streams };
  const { logId, first, last } = event.data as Record<"logId" | "first" | "last", string>;
  const streams = (event.content as { pieces: [stream: string][] }).pieces.map(([stream]) => stream);
  return logId === log.id ? { position, before, streams, archived: [first, last] } : undefined;
}

/** The change as far as it concerns one partition of a table, if it does. */
export function shareOf(
  change: ArchiveChange,
  projection: Projection,
  partition: Partition,
): ArchiveChange | undefined {
  if (change.archived ? !isPacked(projection) : !projection.streamOf && !projection.ofStreams) return undefined;
  const streams = change.streams.filter((stream) => isInPartition(projection.fedBy ?? stream, partition));
  return streams.length > 0 ? { ...change, streams } : undefined;
}

/** The clauses of a `with` that make the change, if `fence` holds. `bind` gives a value's placeholder. */
export function changeClauses(
  schema: string,
  projection: Projection,
  change: ArchiveChange,
  fence: string,
  bind: (value: unknown) => string,
): string {
  const streams = `${bind(change.streams)}::text[]`;
  const table = `${schema}.${projection.name}`;
  const rows = `${projection.ofStreams?.(streams, table) ?? `(${projection.streamOf}) = any(${streams})`} and ${fence}`;
  const disposal = `disposed as (delete from ${table} where ${rows})`;
  if (!isPacked(projection)) return disposal;
  if (!change.archived)
    return `${disposal}, disposed_packs as (delete from ${schema}.${packsOf(projection)} where stream = any(${streams}) and ${fence})`;
  const [first, last] = change.archived.map(bind);
  // A place is a position, perhaps with a dot and a number after it.
  const archived = `place >= ${first} and place < ${last} || '/' and ${rows}`;
  return packingClauses(schema, projection, archived, bind(change.position));
}
