import {
  type AllStreamResolvedEvent,
  binaryEvent,
  type Position as Offsets,
  type ResolvedEvent,
} from "@eventstore/db-client";
import { z } from "zod";
import { type EventBytes, TOMBSTONE } from "../../../domain/log/envelope.ts";
import type { Position, StoredEvent } from "../../../runtime/log/event-store.ts";

export type Recorded = NonNullable<(ResolvedEvent | AllStreamResolvedEvent)["event"]>;

const NEWLINE = Buffer.from("\n");
const HASH_CHARS = 64;
const metadataSchema = z.object({ mac: z.string().optional(), offset: z.int().optional() });

/** The type of the record that ends a stream which has been disposed of. It is no event of the log. */
export const END_MARK = "StreamDisposed";

/** The server's revision of a stream's first event, as this record tells it. It is above 0 once a name is used again. */
export function offsetAfter({ type, revision, metadata }: Recorded): number {
  return type === END_MARK ? Number(revision) + 1 : (metadataSchema.safeParse(metadata).data?.offset ?? 0);
}

/** Hash, header and content, a line each. It is binary, because the client would write JSON anew and break the hash. */
export function toRecord({ id, type, hash, header, content, mac }: EventBytes, offset = 0) {
  const lines = [Buffer.from(hash), NEWLINE, header, ...(content ? [NEWLINE, content] : [])];
  const metadata = offset > 0 ? { mac, offset } : mac && { mac };
  return binaryEvent({ id, type, data: Buffer.concat(lines), ...(metadata && { metadata }) });
}

/** Bytes in any other form come out as an event that does not match its hash. */
export function fromRecord(record: Recorded, stream: string): StoredEvent {
  const { data } = record;
  const bytes = data instanceof Uint8Array ? Buffer.from(data.buffer, data.byteOffset, data.length) : Buffer.alloc(0);
  const headerEnd = bytes.indexOf(NEWLINE, HASH_CHARS + 1);
  const { mac, offset = 0 } = metadataSchema.safeParse(record.metadata).data ?? {};
  return {
    id: record.id,
    type: record.type,
    stream,
    // A tombstone has the largest revision there is. It stands for the whole stream.
    revision: record.type === TOMBSTONE ? 0 : Number(record.revision) - offset,
    position: positionOf(record),
    hash: bytes.toString("latin1", 0, HASH_CHARS),
    header: bytes.subarray(HASH_CHARS + 1, headerEnd < 0 ? undefined : headerEnd),
    mac,
    content: headerEnd < 0 ? null : bytes.subarray(headerEnd + 1),
  };
}

export function positionOf({ position }: { position?: Offsets | undefined }): Position {
  if (!position)
    throw new Error("The server gave no position for an event. Perdure needs EventStoreDB 22.10 or later.");
  return [position.commit, position.prepare].map((offset) => String(offset).padStart(20, "0")).join(".");
}

export function offsetsOf(position: Position): Offsets {
  const [commit = "", prepare = ""] = position.split(".");
  return { commit: BigInt(commit), prepare: BigInt(prepare) };
}
