import type { z } from "zod";
import type { Actor } from "../../domain/core/actor.ts";
import type { Instant } from "../../domain/core/time.ts";
import { type BlobPointer, blobPointer, type Frame, INLINE_MAX_BYTES } from "../../domain/log/content.ts";
import type { EncryptionKey } from "../../domain/log/encryption.ts";
import {
  CorruptLogError,
  decodeHeader,
  type EventBytes,
  type EventRef,
  type Header,
  missingEvent,
  orCorrupt,
  type StreamHead,
} from "../../domain/log/envelope.ts";
import {
  type Catalog,
  currentVersion,
  type EventIn,
  type EventTraits,
  type EventType,
  readPayload,
} from "../../domain/log/event-type.ts";
import { digestFor, type Owned, type Owner, ownerRefOf } from "../../domain/log/owner.ts";
import { taskStream } from "../../domain/log/streams.ts";
import { NO_REDACTION, type Redaction, redactContent } from "../../domain/redaction/redaction.ts";
import type { TaskCatalog } from "../../domain/task/events.ts";
import type { Domain } from "../../domain/task/feature.ts";
import type { Clock } from "../core/clock.ts";
import { COMMAND_DEADLINE_MS, type Deadline, retryWhileUnavailable } from "../core/retry.ts";
import { readBlob, writeBlob } from "./blobs.ts";
import { type Fields, type Protection, plainOf, unwrap, wrap } from "./codec.ts";
import { type Damage, damageOf } from "./damage.ts";
import {
  type EventLocation,
  type EventStore,
  NO_STREAM,
  type Position,
  START,
  type StoredEvent,
  WrongRevisionError,
} from "./event-store.ts";
import { ForkStreams } from "./fork-streams.ts";
import { isSubject, type Keyring, type Subject } from "./keyring.ts";
import { encryptionKeyOf, MissingKeyError, ownerOf } from "./owners.ts";
import { isFullPage, type StreamReader, streamPages } from "./pages.ts";

interface EventToAppend {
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
  /** Whose key encrypts the content. Null stands for the deployment. */
  ownerRef: string | null;
  /** Set for content that holds nobody's text, and must stay readable when the keys are lost. */
  plain?: boolean;
  correlationId: string | null;
  /** How many events a fork inherits. `head` then counts those too, and at first is the last of them. */
  base?: number | undefined;
}

/** An event as read from the log. */
export type Logged<C extends Catalog> = EventIn<C> &
  Omit<Header, "type" | "data" | "at"> & { hash: string; position: Position; erased: boolean };

/** For a reader of events of every type. */
type AnyCatalog = Record<string, EventType<z.ZodType<Record<string, unknown>>>>;

const SCAN_PAGE_EVENTS = 500;
const SCAN_DEADLINE_MS = 30_000;
/** Content beyond this much in one append goes to blobs, which leaves the other half of the limit to the headers. */
const APPEND_INLINE_MAX_BYTES = 512 * 1024;
const NEVER_A_BLOB_BYTES = 256;
const MALFORMED = "the event does not have the form of its type";

/**
 * The one way to read and append events. It turns them into the bytes that a store keeps, and back: hash chain,
 * encryption, blobs and upcasting.
 */
export class Log {
  /** Random, and fixed when the log is created. */
  readonly id: string;
  /** Hears of the damage that any reader meets. */
  onDamage: (found: Damage[]) => Promise<void> = async () => {};
  private readonly forks: ForkStreams;
  private readonly caches: { clear(): void }[] = [];

  constructor(
    readonly domain: Domain,
    private readonly store: EventStore,
    readonly keyring: Keyring,
    readonly clock: Clock,
    readonly redaction: () => Redaction = () => NO_REDACTION,
  ) {
    this.id = store.logId;
    this.forks = new ForkStreams(store);
  }

  /** Every event passes through here before it is decided on, so that what is used is what is stored. */
  readonly redacted = <Made extends { type: string; content: unknown }>(event: Made): Made => {
    const content = redactContent(this.traitsOf(event.type), event.content, this.redaction());
    return content === event.content ? event : { ...event, content };
  };

  /** A type that this release does not know has no traits. */
  traitsOf(type: string): EventTraits {
    return this.domain.events[type] ?? {};
  }

  /** Registers a long-lived cache that holds content, so that an erasure can clear it. */
  registerCache(cache: { clear(): void }): void {
    this.caches.push(cache);
  }

  dropCaches(): void {
    for (const cache of this.caches) cache.clear();
  }

  /** Sets aside the stream that the error names, and one that depends on it. Any other error is ignored. */
  async report(error: unknown, dependent?: string): Promise<void> {
    if (error instanceof CorruptLogError) await this.onDamage(damageOf(error, dependent));
  }

  /** Runs work that reads a stream. If it meets damage, the stream is set aside and the error is thrown on. */
  async reading<T>(stream: string, work: () => Promise<T>): Promise<T> {
    try {
      return await work();
    } catch (error) {
      await this.report(error, stream);
      throw error;
    }
  }

  /** Runs work on one item among many. If it meets damage, the stream is set aside and the result is undefined. */
  async unlessDamaged<T>(work: () => Promise<T>): Promise<T | undefined> {
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof CorruptLogError)) throw error;
      await this.report(error);
      return undefined;
    }
  }

  /** An event's content as its digest covers it: decrypted, with its salt. Null if it has none or its key is gone. */
  async plainContent(stored: StoredEvent): Promise<Buffer | null> {
    const header = decodeHeader(stored);
    const protection = await this.protectionOf(header.keyId, header.stream);
    return protection?.key === null || header.contentDigest === null
      ? null
      : plainOf(header, stored, protection?.key ?? null);
  }

  /** Gives the stream's head after each event. An outage is retried with the same ids, so nothing is stored twice. */
  async append(catalog: Catalog, target: Target, events: EventToAppend[], deadline: Deadline): Promise<StreamHead[]> {
    const { bytes, heads } = await retryWhileUnavailable(this.clock, deadline, () =>
      this.encode(catalog, target, events),
    );
    const { stream, head, base = 0 } = target;
    const expected = (head?.revision ?? NO_STREAM) - base;
    try {
      await retryWhileUnavailable(this.clock, deadline, () => this.store.append(stream, expected, bytes));
    } catch (error) {
      // A stream that has lost its last events would conflict with a writer's cached state for ever.
      const isCut = error instanceof WrongRevisionError && expected >= 0 && (await this.endsBefore(stream, expected));
      const failure = isCut ? missingEvent(stream, expected + base) : error;
      await this.report(failure);
      throw failure;
    }
    return heads;
  }

  /** Appends the only event of a stream. If the stream exists already, nothing changes. */
  async appendFirst(catalog: Catalog, stream: string, event: EventToAppend): Promise<void> {
    await this.append(
      catalog,
      { stream, head: null, ownerRef: null, correlationId: null },
      [event],
      COMMAND_DEADLINE_MS,
    ).catch((error) => {
      if (!(error instanceof WrongRevisionError)) throw error;
    });
  }

  /** The position of the last event in the whole log. */
  head(): Promise<Position> {
    return this.store.head();
  }

  /** One page of the whole log, after that position. The log ends there unless `isFullPage` holds. */
  readAll(after: Position, limit: number): Promise<StoredEvent[]> {
    return this.store.readAll(after, limit);
  }

  /** Every event after one position and up to another. It waits out a short outage. */
  allEvents(after = START, upTo?: Position): AsyncGenerator<StoredEvent, undefined> {
    return this.scan(this.store.readAll, isFullPage, after, upTo);
  }

  /** Like `allEvents`, for a reader that needs neither headers nor contents. */
  allLocations(after: Position, upTo: Position): AsyncGenerator<EventLocation, undefined> {
    const { readLocations } = this.store;
    if (!readLocations) return this.allEvents(after, upTo);
    return this.scan(readLocations, (page, limit) => page.length === limit, after, upTo);
  }

  /** A stream from one revision up to another. A fork's begins with the events that it inherits. A gap is damage. */
  pages(stream: string, from = 0, upTo = Infinity): AsyncGenerator<StoredEvent[]> {
    return streamPages(this.reporting(this.forks), stream, from, upTo);
  }

  /** Like `pages`, but exactly as the stream is stored: with any gaps, and without what a fork inherits. */
  storedPages(stream: string, from = 0, upTo = Infinity): AsyncGenerator<StoredEvent[]> {
    return streamPages(this.reporting(this.store), stream, from, upTo);
  }

  /** Whether the stream has any event. */
  async has(stream: string): Promise<boolean> {
    return (await this.firstFrom(stream, 0)) !== undefined;
  }

  /** The event that is stored at that revision, if there is one. */
  async find(stream: string, revision: number): Promise<StoredEvent | undefined> {
    const stored = await this.firstFrom(stream, revision);
    return stored?.revision === revision ? stored : undefined;
  }

  /** Like `find`, for an event that something points at. If it is missing, that is damage. */
  storedAt({ stream, revision }: EventRef): Promise<StoredEvent> {
    return this.reading(stream, async () => {
      const stored = await this.find(stream, revision);
      if (!stored) throw missingEvent(stream, revision);
      return stored;
    });
  }

  /** The last event of a stream, by a binary search that starts from a revision which it is known to have reached. */
  async last(stream: string, known = 0): Promise<StoredEvent | undefined> {
    let last = await this.firstFrom(stream, known);
    if (!last && known > 0) return this.last(stream);
    for (let stride = 1, growing = true; last && stride >= 1; stride = growing ? stride * 2 : stride / 2) {
      const further: StoredEvent | undefined = await this.firstFrom(stream, last.revision + stride);
      if (further) last = further;
      else growing = false;
    }
    return last;
  }

  writeBlob(
    name: string,
    bytes: Buffer,
    key: EncryptionKey | null,
    writer: Pick<Fields, "at" | "actor">,
  ): Promise<BlobPointer> {
    return writeBlob(this.store, name, bytes, key, writer);
  }

  readBlob(pointer: BlobPointer, owner: Pick<Owner, "key"> | null): Promise<Buffer> {
    return readBlob(this.store, this.keyring.deployment, pointer, owner);
  }

  /** One event of those that `pages` gives, so a fork's may be one that it inherits. */
  async ofStream(stream: string, revision: number): Promise<StoredEvent | undefined> {
    return (await this.reading(stream, () => this.forks.read(stream, revision, 1)))[0];
  }

  ofTask(taskId: string, revision: number): Promise<StoredEvent | undefined> {
    return this.ofStream(taskStream(taskId), revision);
  }

  /** The event without its content. */
  peek<C extends Catalog>(catalog: C, stored: StoredEvent): Logged<C> {
    return peekEvent(catalog, stored);
  }

  open<C extends Catalog>(catalog: C, stored: StoredEvent): Promise<Logged<C>> {
    return this.reading(stored.stream, () => this.decode(catalog, stored));
  }

  peekTaskEvent(stored: StoredEvent): Logged<TaskCatalog> {
    return peekEvent(this.domain.taskEvents, stored);
  }

  openTaskEvent(stored: StoredEvent): Promise<Logged<TaskCatalog>> {
    return this.open(this.domain.taskEvents, stored);
  }

  peekAny(stored: StoredEvent): Logged<AnyCatalog> {
    return peekEvent(this.domain.events as AnyCatalog, stored);
  }

  openAny(stored: StoredEvent): Promise<Logged<AnyCatalog>> {
    return this.open(this.domain.events as AnyCatalog, stored);
  }

  private async decode<C extends Catalog>(catalog: C, stored: StoredEvent): Promise<Logged<C>> {
    const header = decodeHeader(stored);
    const protection = await this.protectionOf(header.keyId, header.stream).catch((error) => {
      if (!(error instanceof MissingKeyError)) throw error;
      throw new CorruptLogError(
        stored,
        "its key is missing, and no erasure is logged. Restore the perdure_keys schema",
      );
    });
    const erased = protection?.key === null;
    if (erased || header.contentDigest === null) return assemble(catalog, stored, header, null, erased);
    if (stored.source) return assemble(catalog, stored, header, stored.source.content, false);
    const key = protection?.key ?? null;
    const { kind, payload } = unwrap(header, stored, key);
    const pointer = kind === "blob" && orCorrupt(stored, MALFORMED, () => blobPointer.parse(parse(payload)));
    const bytes = pointer ? await this.readBlob(pointer, key && { key }) : payload;
    const content = kind === "bytes" ? bytes : orCorrupt(stored, MALFORMED, () => parse(bytes));
    return assemble(catalog, stored, header, content, false);
  }

  /** Null if there is no owner, or if the owner has been erased. */
  async ownerOf(owned: Owned): Promise<Owner | null> {
    const ref = ownerRefOf(owned);
    return ref === null ? null : ownerOf(ref, this.keyring, this.store);
  }

  /** Null if there is no subject, or if the subject has been erased. */
  async subjectOf({ subjectRef }: Pick<Owned, "subjectRef">): Promise<Subject | null> {
    const owner = await this.ownerOf({ subjectRef });
    return isSubject(owner) ? owner : null;
  }

  async isErased(owned: Owned): Promise<boolean> {
    return ownerRefOf(owned) !== null && !(await this.ownerOf(owned));
  }

  async protectionOf(keyId: string | null, stream: string): Promise<Protection> {
    return keyId === null ? null : { keyId, key: await encryptionKeyOf(keyId, stream, this, this.store) };
  }

  private async firstFrom(stream: string, revision: number): Promise<StoredEvent | undefined> {
    return (await this.store.read(stream, revision, 1))[0];
  }

  /** Whether the stream is known to end before that revision. An outage says nothing either way. */
  private endsBefore(stream: string, revision: number): Promise<boolean> {
    return this.firstFrom(stream, revision).then(
      (found) => found === undefined,
      () => false,
    );
  }

  private reporting(reader: StreamReader): StreamReader {
    return { read: (stream, from, limit) => this.reading(stream, () => reader.read(stream, from, limit)) };
  }

  private async *scan<Item extends EventLocation>(
    read: (this: EventStore, after: Position, limit: number) => Promise<Item[]>,
    isFull: (page: Item[], limit: number) => boolean,
    after: Position,
    upTo?: Position,
  ): AsyncGenerator<Item, undefined> {
    for (let position = after, more = true; more; ) {
      const readPage = () => read.call(this.store, position, SCAN_PAGE_EVENTS);
      const page = await retryWhileUnavailable(this.clock, SCAN_DEADLINE_MS, readPage);
      yield* page.filter((event) => upTo === undefined || event.position <= upTo);
      position = page.at(-1)?.position ?? position;
      more = isFull(page, SCAN_PAGE_EVENTS) && (upTo === undefined || position < upTo);
    }
  }

  private async encode(catalog: Catalog, target: Target, events: EventToAppend[]) {
    const { stream, head, ownerRef, plain, correlationId, base } = target;
    const isEncrypted = !plain && events.some(({ content }) => content !== null);
    const protection = isEncrypted ? await this.protectionOf(ownerRef ?? this.keyring.deployment.ref, stream) : null;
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
        const name = digestFor(key && { key }, content.payload);
        content = framed("blob", await this.writeBlob(name, content.payload, key, event));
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
      };
      const wrapped = wrap(stream, previous, fields, content, protection);
      if (content?.kind !== "blob") wrapped.bytes.source = { header: wrapped.header, content: event.content };
      bytes.push(wrapped.bytes);
      heads.push(wrapped.head);
    }
    return { bytes, heads };
  }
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
    hash: stored.hash,
    position: stored.position,
    erased,
  } as Logged<C>;
}
