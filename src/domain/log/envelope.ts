import { z } from "zod";
import { actorSchema } from "../core/actor.ts";
import { sha256 } from "../core/digest.ts";
import { json } from "../core/json.ts";
import { UnknownEventError } from "./event-type.ts";

export const FORMAT = 1;

const headerSchema = z.object({
  format: z.literal(FORMAT),
  id: z.string(),
  stream: z.string(),
  revision: z.int(),
  type: z.string(),
  version: z.int().min(1),
  at: z.string(),
  actor: actorSchema,
  causationId: z.string().nullable(),
  correlationId: z.string().nullable(),
  data: json,
  contentDigest: z.string().nullable(),
  keyId: z.string().nullable(),
  prevHash: z.string().nullable(),
  /** In a fork's stream, this is how many events the fork inherits. */
  base: z.int().optional(),
  /** The reference of the tenant that the stream belongs to, if any. */
  tenant: z.string().optional(),
});
/** Everything about an event but its content. It is always readable, and it is what the chain hashes. */
export type Header = z.infer<typeof headerSchema>;

/** An event as the bytes that a store keeps. */
export interface EventBytes {
  id: string;
  type: string;
  header: Buffer;
  hash: string;
  content: Buffer | null;
  /** Shows that a holder of the deployment's key wrote the event. One from before the cut-over has none. */
  mac?: string | undefined;
  /** Set only on an event that this process has just written, which saves decoding it again. No store returns it. */
  source?: { header: Header; content: unknown; state?: unknown } | undefined;
}

export interface EventRef {
  stream: string;
  revision: number;
}

export class CorruptLogError extends Error {
  override readonly name = "CorruptLogError";

  constructor(
    readonly ref: EventRef,
    readonly problem: string,
    options?: ErrorOptions,
  ) {
    super(`The log is damaged at ${ref.stream}, revision ${ref.revision}: ${problem}.`, options);
    // Callers may pass a whole event. Only its reference is kept, because errors are logged.
    this.ref = { stream: ref.stream, revision: ref.revision };
  }
}

export const missingEvent = (stream: string, revision: number): CorruptLogError =>
  new CorruptLogError({ stream, revision }, "the event is missing");

/** Runs work on one stored event that does no I/O. It would fail the same way again, so a throw is corruption. */
export function orCorrupt<T>(ref: EventRef, problem: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    if (error instanceof CorruptLogError || error instanceof UnknownEventError) throw error;
    // A syntax error quotes the JSON text, which must not reach the logs.
    throw new CorruptLogError(ref, problem, error instanceof SyntaxError ? undefined : { cause: error });
  }
}

/** The type of the event that EventStoreDB leaves in a stream that it has deleted for good. */
export const TOMBSTONE = "$streamDeleted";
export const DELETED = "the stream has been deleted";

export function encodeEvent(header: Header, content: Buffer | null, macOf: (hash: string) => string): EventBytes {
  const bytes = Buffer.from(JSON.stringify(header));
  const hash = sha256(bytes);
  return { id: header.id, type: header.type, header: bytes, hash, content, mac: macOf(hash), source: undefined };
}

/** The header of an event with content is mostly asked for twice: for the event's data, and to open it. */
const decoded = new WeakMap<Buffer, { hash: string; header: Header }>();

function parseHeader(stored: EventBytes & EventRef): Header {
  if (sha256(stored.header) !== stored.hash) throw new CorruptLogError(stored, "the event does not match its hash");
  return orCorrupt(stored, "the event's header is malformed", () => {
    const fields = JSON.parse(stored.header.toString());
    if (fields.format > FORMAT) throw new UnknownEventError(`log format ${fields.format}`);
    return headerSchema.parse(fields);
  });
}

/** Decodes and checks a stored header. `base` is set if `revision` includes the events that a fork inherits. */
export function decodeHeader(stored: EventBytes & EventRef & { base?: number }): Header {
  if (stored.source) return stored.source.header;
  if (stored.type === TOMBSTONE) throw new CorruptLogError(stored, DELETED);
  const known = decoded.get(stored.header);
  const header = known?.hash === stored.hash ? known.header : parseHeader(stored);
  if (!known && stored.content !== null) decoded.set(stored.header, { hash: stored.hash, header });
  if (header.stream !== stored.stream || header.revision + (stored.base ?? 0) !== stored.revision) {
    throw new CorruptLogError(stored, `the event belongs at ${header.stream}, revision ${header.revision}`);
  }
  if (header.type !== stored.type || header.id !== stored.id)
    throw new CorruptLogError(stored, "the event is stored under another type or id");
  return header;
}

/** The last event of a stream: what the next one links to. */
export interface StreamHead {
  id: string;
  revision: number;
  hash: string;
}

export function checkLink(previous: StreamHead | null, event: EventRef & Pick<Header, "prevHash">): void {
  if (event.revision !== (previous?.revision ?? -1) + 1 || event.prevHash !== (previous?.hash ?? null)) {
    throw new CorruptLogError(event, "the event does not follow the one before it");
  }
}

/** Like `checkLink`, for a stream that is read without its parent. A fork's first event links to that parent. */
export function checkOwnLink(previous: StreamHead | null, header: Header): void {
  checkLink(previous, header.base !== undefined && header.revision === 0 ? { ...header, prevHash: null } : header);
}
