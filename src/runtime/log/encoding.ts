import type { Actor } from "../../domain/core/actor.ts";
import type { Instant } from "../../domain/core/time.ts";
import { blobPointer, type Frame, INLINE_MAX_BYTES } from "../../domain/log/content.ts";
import {
  CorruptLogError,
  decodeHeader,
  type EventBytes,
  type Header,
  orCorrupt,
  type StreamHead,
} from "../../domain/log/envelope.ts";
import { type Catalog, currentVersion, type EventIn, readPayload } from "../../domain/log/event-type.ts";
import { digestFor } from "../../domain/log/owner.ts";
import { tenantOfRef } from "../../domain/log/tenant.ts";
import { hotBlobName } from "./blobs.ts";
import { unwrap, wrap } from "./codec.ts";
import type { Position, StoredEvent } from "./event-store.ts";
import type { Log } from "./log.ts";
import { MissingKeyError } from "./owners.ts";

/** Turns events into what a store keeps, and back. Large content goes to blobs, and old versions are upcast. */

export interface EventToAppend {
  type: string;
  data: unknown;
  content: unknown;
  at: Instant;
  actor: Actor;
  /** The id of the event that led to this one. "previous" stands for the one before it in the stream. */
  cause?: string;
}

export interface Target {
  stream: string;
  /** The append succeeds only if this is still the stream's last event. */
  head: StreamHead | null;
  /**
   * Whose key encrypts the content, which also decides the tenant. Null stands for the log's tenant, or else the
   * deployment.
   */
  ownerRef: string | null;
  /** Set for content that holds nobody's text, and must stay readable when the keys are lost. */
  plain?: boolean;
  correlationId: string | null;
  /** How many events a fork inherits. `head` then counts those too, and at first is the last of them. */
  base?: number | undefined;
  /** The stream's state after each event, which saves this process's read models from folding it again. */
  states?: readonly unknown[] | undefined;
}

/** An event as read from the log. */
export type Logged<C extends Catalog> = EventIn<C> &
  Omit<Header, "type" | "data" | "at"> & { hash: string; position: Position; erased: boolean };

type KeysAndBlobs = Pick<Log, "keyring" | "protectionOf" | "readBlob" | "writeBlob" | "retirementOf">;

/** Content beyond this much in one append goes to blobs, which leaves the other half of the limit to the headers. */
const APPEND_INLINE_MAX_BYTES = 512 * 1024;
const NEVER_A_BLOB_BYTES = 256;
const MALFORMED = "the event does not have the form of its type";

export async function encode(log: KeysAndBlobs, catalog: Catalog, target: Target, events: EventToAppend[]) {
  const { stream, head, ownerRef, plain, correlationId, base } = target;
  const tenantRef = tenantOfRef(ownerRef);
  const isEncrypted = !plain && events.some(({ content }) => content !== null);
  const protection = isEncrypted ? await log.protectionOf(ownerRef ?? log.keyring.deployment.ref, stream) : null;
  const bytes: EventBytes[] = [];
  const heads: StreamHead[] = [];
  let room = APPEND_INLINE_MAX_BYTES;
  for (const event of events) {
    const type = catalog[event.type];
    if (!type) throw new Error(`${event.type} is not an event of ${stream}.`);
    let content: Frame | null = event.content === null ? null : framed("json", event.content);
    const fits = Math.max(NEVER_A_BLOB_BYTES, Math.min(room, INLINE_MAX_BYTES));
    if (content && content.payload.length > fits && protection?.key !== null) {
      const key = protection?.key ?? null;
      const name = await hotBlobName(log, digestFor(key && { key }, content.payload));
      content = framed("blob", await log.writeBlob(name, content.payload, key, event));
    }
    room -= content?.payload.length ?? 0;
    const previous = heads.at(-1) ?? head;
    const fields = {
      type: event.type,
      version: currentVersion(type),
      // Checked before it is stored, since an event that cannot be read back would block its stream for good.
      data: type.data.parse(event.data),
      at: event.at,
      actor: event.actor,
      causationId: (event.cause === "previous" ? previous?.id : event.cause) ?? null,
      correlationId,
      base,
      tenantRef,
    };
    const wrapped = wrap(log.keyring.deployment, stream, previous, fields, content, protection);
    if (content?.kind !== "blob")
      wrapped.bytes.source = { header: wrapped.header, content: event.content, state: target.states?.[heads.length] };
    bytes.push(wrapped.bytes);
    heads.push(wrapped.head);
  }
  return { bytes, heads };
}

export async function decode<C extends Catalog>(
  log: KeysAndBlobs,
  catalog: C,
  stored: StoredEvent,
): Promise<Logged<C>> {
  const header = decodeHeader(stored);
  const protection = await log.protectionOf(header.keyId, header.stream).catch((error) => {
    if (!(error instanceof MissingKeyError)) throw error;
    throw new CorruptLogError(stored, "its key is missing, and no erasure is logged. Restore the perdure_keys schema");
  });
  return decodeUnder(protection, log, catalog, stored, header);
}

type Protection = Awaited<ReturnType<KeysAndBlobs["protectionOf"]>>;

/** Like `decode`, for a run of events. It looks a key up once, and makes no promise for an event that needs no read. */
export function decoder<C extends Catalog>(
  log: KeysAndBlobs,
  catalog: C,
  protections = new Map<string | null, Protection>(),
) {
  return (stored: StoredEvent): Logged<C> | Promise<Logged<C>> => {
    const header = decodeHeader(stored);
    const known = protections.get(header.keyId);
    if (known !== undefined) return decodeUnder(known, log, catalog, stored, header);
    return decode(log, catalog, stored).then(async (event) => {
      protections.set(header.keyId, await log.protectionOf(header.keyId, header.stream));
      return event;
    });
  };
}

/** Looks up the keys of these events together, for a `decoder`. That meets any failure itself. */
export async function protectionsOf(
  log: KeysAndBlobs,
  events: readonly StoredEvent[],
): Promise<Map<string | null, Protection>> {
  const protections = new Map<string | null, Protection>();
  const lookUp = async (stored: StoredEvent) => {
    const { keyId } = decodeHeader(stored);
    protections.set(keyId, await log.protectionOf(keyId, stored.stream));
  };
  await Promise.allSettled([...new Map(events.map((stored) => [stored.stream, stored])).values()].map(lookUp));
  return protections;
}

function decodeUnder<C extends Catalog>(
  protection: Protection,
  log: KeysAndBlobs,
  catalog: C,
  stored: StoredEvent,
  header: Header,
): Logged<C> | Promise<Logged<C>> {
  const erased = protection?.key === null;
  if (erased || header.contentDigest === null) return assemble(catalog, stored, header, null, erased);
  if (stored.source) return assemble(catalog, stored, header, stored.source.content, false);
  const key = protection?.key ?? null;
  const { kind, payload } = unwrap(header, stored, key);
  const withContent = (bytes: Buffer) =>
    assemble(
      catalog,
      stored,
      header,
      kind === "bytes" ? bytes : orCorrupt(stored, MALFORMED, () => parse(bytes)),
      false,
    );
  if (kind !== "blob") return withContent(payload);
  const pointer = orCorrupt(stored, MALFORMED, () => blobPointer.parse(parse(payload)));
  return log.readBlob(pointer, key && { key }).then(withContent);
}

export function peekEvent<C extends Catalog>(catalog: C, stored: StoredEvent): Logged<C> {
  return assemble(catalog, stored, decodeHeader(stored), null, false);
}

function framed(kind: Frame["kind"], value: unknown): Frame {
  return { kind, payload: Buffer.from(JSON.stringify(value)) };
}

function parse(bytes: Buffer): unknown {
  return JSON.parse(bytes.toString());
}

function assemble<C extends Catalog>(
  catalog: C,
  stored: StoredEvent,
  header: Header,
  content: unknown,
  erased: boolean,
) {
  const given = { data: header.data, content };
  const type = catalog[header.type];
  const isChecked = stored.source && type && header.version === currentVersion(type);
  const payload = isChecked
    ? given
    : orCorrupt(stored, MALFORMED, () => readPayload(catalog, header.type, header.version, given));
  // Field by field, since a spread here took a twentieth of a step's time.
  return {
    format: header.format,
    id: header.id,
    stream: header.stream,
    revision: header.revision + (header.base ?? 0),
    type: header.type,
    version: header.version,
    at: Date.parse(header.at),
    actor: header.actor,
    causationId: header.causationId,
    correlationId: header.correlationId,
    data: payload.data,
    content: payload.content,
    contentDigest: header.contentDigest,
    keyId: header.keyId,
    prevHash: header.prevHash,
    base: header.base,
    tenant: header.tenant,
    hash: stored.hash,
    position: stored.position,
    erased,
  } as Logged<C>;
}
