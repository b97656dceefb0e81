import { binaryEvent } from "@eventstore/db-client";
import type { Position } from "../../../runtime/log/event-store.ts";
import { type Connection, DEADLINE_MS } from "./connection.ts";
import { FROM_LEADER, RECORDS_PER_READ, streamRecords } from "./reads.ts";
import { END_MARK, offsetAfter, positionOf, type Recorded } from "./records.ts";

/** Hides a stream's events before that revision. They leave the disk with the next scavenge. */
export async function truncate(connection: Connection, name: string, revision: number, upTo: Position): Promise<void> {
  const [first] = await streamRecords(connection, name, 0, 1);
  if (!first || positionOf(first) > upTo) return;
  const before = offsetAfter(first) + revision;
  if (first.revision < before) await hideBefore(connection, name, before);
}

/**
 * Hides all events of a stream that began before that position. A scavenge keeps a stream's last record, and a deleted
 * stream's name cannot begin at 0 again, so the stream gets an end mark after which it can begin anew.
 */
export async function remove(connection: Connection, name: string, before: Position): Promise<void> {
  let [first, last]: (Recorded | undefined)[] = [];
  for (let more = true; more; ) {
    const page = await streamRecords(connection, name, last ? Number(last.revision) + 1 : 0, RECORDS_PER_READ);
    first ??= page.find(({ type }) => type !== END_MARK);
    if (first && positionOf(first) > before) return;
    last = page.at(-1) ?? last;
    more = page.length === RECORDS_PER_READ;
  }
  if (!first || !last) return;
  const { revision: expectedRevision, type } = last;
  if (type !== END_MARK) {
    const mark = binaryEvent({ type: END_MARK, data: Buffer.alloc(0) });
    const options = { ...FROM_LEADER, expectedRevision, deadline: DEADLINE_MS };
    await connection.call((client) => client.appendToStream(name, mark, options));
  }
  await hideBefore(connection, name, Number(expectedRevision) + (type === END_MARK ? 0 : 1));
}

/** The server replaces the metadata whole, so what an operator has set is written back. */
async function hideBefore(connection: Connection, name: string, truncateBefore: number): Promise<void> {
  const options = { ...FROM_LEADER, deadline: DEADLINE_MS };
  const { metadata } = await connection.call((client) => client.getStreamMetadata(name, options));
  await connection.call((client) => client.setStreamMetadata(name, { ...metadata, truncateBefore }, options));
}
