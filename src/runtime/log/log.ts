import type { z } from "zod";
import type { BlobPointer } from "../../domain/log/content.ts";
import type { EncryptionKey } from "../../domain/log/encryption.ts";
import {
  CorruptLogError,
  decodeHeader,
  type EventRef,
  missingEvent,
  type StreamHead,
} from "../../domain/log/envelope.ts";
import type { Catalog, EventTraits, EventType } from "../../domain/log/event-type.ts";
import { type Owned, type Owner, ownerRefOf } from "../../domain/log/owner.ts";
import { taskStream } from "../../domain/log/streams.ts";
import { streamIn, tenantOfStream } from "../../domain/log/tenant.ts";
import { NO_REDACTION, type Redaction, redactContent } from "../../domain/redaction/redaction.ts";
import type { TaskCatalog } from "../../domain/task/events.ts";
import type { Domain } from "../../domain/task/feature.ts";
import type { Clock } from "../core/clock.ts";
import { COMMAND_DEADLINE_MS, type Deadline, retryWhileUnavailable } from "../core/retry.ts";
import { readBlob, writeBlob } from "./blobs.ts";
import { type Fields, type Protection, plainOf } from "./codec.ts";
import { type Damage, damageOf } from "./damage.ts";
import {
  decode,
  decoder,
  type EventToAppend,
  encode,
  type Logged,
  peekEvent,
  protectionsOf,
  type Target,
} from "./encoding.ts";
import {
  type EventLocation,
  type EventStore,
  NO_STREAM,
  type Position,
  type Retirement,
  START,
  type StoredEvent,
  WrongRevisionError,
} from "./event-store.ts";
import { ForkStreams } from "./fork-streams.ts";
import { isSubject, type Keyring, keyOwnerOf, type Subject } from "./keyring.ts";
import { encryptionKeyOf, ownerOf } from "./owners.ts";
import { isFullPage, lastEvent, type StreamReader, streamPages } from "./pages.ts";
import { covers, type Scope } from "./scope.ts";
import type { Selection } from "./selection.ts";
import { SharedState } from "./shared-state.ts";
import { StreamOwners } from "./stream-owners.ts";

/** For a reader of events of every type. */
type AnyCatalog = Record<string, EventType<z.ZodType<Record<string, unknown>>>>;

interface Binding {
  scope: Scope;
  shared: SharedState;
  covers(stream: string): Promise<boolean>;
}

const SCAN_PAGE_EVENTS = 500;
const SCAN_DEADLINE_MS = 30_000;

/** The one way to read and append events. It waits out outages, finds the keys, and reports the damage that it meets. */
export class Log {
  /** Random, and fixed when the log is created. */
  readonly id: string;
  /** Hears of the damage that any reader meets. */
  onDamage: (found: Damage[]) => Promise<void> = async () => {};
  private readonly forks: ForkStreams;
  /** Made on first use, since its cache is large and a log is made for each scope. */
  private owners: StreamOwners | undefined;
  /** What this log is bound to. With none, it holds everything. */
  readonly scope: Scope | undefined;
  /** The tenant in which names are looked up and new streams are made. */
  readonly tenantRef: string | null;
  readonly shared: SharedState;

  constructor(
    readonly domain: Domain,
    private readonly store: EventStore,
    readonly keyring: Keyring,
    readonly clock: Clock,
    readonly redaction: () => Redaction = () => NO_REDACTION,
    private readonly binding?: Binding,
  ) {
    this.scope = binding?.scope;
    this.tenantRef = binding?.scope.tenantRef ?? null;
    this.shared = binding?.shared ?? new SharedState();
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

  /** Whether a stream that is known to exist is in the scope. It mostly needs no read. */
  async covers(stream: string): Promise<boolean> {
    return this.binding?.covers(stream) ?? true;
  }

  /** This tenant's stream of that name, where the name is one that people choose. */
  own(stream: string): string {
    return streamIn(this.tenantRef, stream);
  }

  /** The name of a tenant, by default this log's. Null for none, and once it has been erased. */
  async tenantName(tenantRef = this.tenantRef): Promise<string | null> {
    return (tenantRef && (await this.keyring.byRef(tenantRef))?.name) || null;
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
    const ownerRef = target.ownerRef ?? tenantOfStream(target.stream) ?? this.tenantRef;
    if (!(await covers(this.scope, keyOwnerOf(ownerRef))))
      throw new Error(`${target.stream} is outside this log's scope.`);
    const owned = ownerRef === target.ownerRef ? target : { ...target, ownerRef };
    const { bytes, heads } = await retryWhileUnavailable(this.clock, deadline, () =>
      encode(this, catalog, owned, events),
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

  /** The reference of a stream's owner, as far as the stream still tells it. */
  async whose(stream: string): Promise<string | null> {
    this.owners ??= new StreamOwners(this.store);
    return (await this.owners.ifReadable(stream))?.ref ?? null;
  }

  /** The position of the last event in the whole log. */
  head(): Promise<Position> {
    return this.store.head();
  }

  /** One page of the whole log, after that position. The log ends there unless `isFullPage` holds. */
  readAll(after: Position, limit: number, selection?: Selection): Promise<StoredEvent[]> {
    return this.store.readAll(after, limit, selection);
  }

  /** Every event after one position and up to another. It waits out a short outage. */
  allEvents(after = START, upTo?: Position): AsyncGenerator<StoredEvent, undefined> {
    return this.scan(this.store.readAll, isFullPage, after, upTo);
  }

  /** Like `allEvents`, for a reader that needs only where each append ends. */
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

  /**
   * Whether a stream has been archived or disposed of, which it answers also while the archive is away. Whatever starts a
   * task "unless it exists" must ask this too, or a disposal would make it start the task again.
   */
  async retirementOf(stream: string): Promise<Retirement | undefined> {
    return this.store.retirementOf?.(stream);
  }

  /**
   * Called before an event is appended that follows one which may be archived. It puts that stream's disposal off, and
   * fails if that has begun. It also fails while the archive is away, whatever this process has cached: the projectors of
   * others would have to read the stream, and all live work would wait with them.
   */
  async buildOn(event: EventRef): Promise<void> {
    await this.store.buildOn?.(event);
  }

  /** Whether each of these streams, as it is stored, goes on past that revision. */
  continuesPast(events: readonly EventRef[]): Promise<boolean[]> {
    const readNext = async ({ stream, revision }: EventRef) =>
      (await this.firstFrom(stream, revision + 1)) !== undefined;
    return this.store.continuesPast?.(events) ?? Promise.all(events.map(readNext));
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

  /** The last event of a stream. `known` is a revision that it is known to have reached. */
  last(stream: string, known = 0): Promise<StoredEvent | undefined> {
    return this.store.last?.(stream, known) ?? lastEvent(this.store, stream, known);
  }

  writeBlob(
    name: string,
    bytes: Buffer,
    key: EncryptionKey | null,
    writer: Pick<Fields, "at" | "actor">,
  ): Promise<BlobPointer> {
    return writeBlob(this.store, this.keyring.deployment, name, bytes, key, writer);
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

  /** Like `ofTask`, for an event that the task is known to have. If it is missing, the log must have lost it. */
  async requireOfTask(taskId: string, revision: number): Promise<StoredEvent> {
    const stored = await this.ofTask(taskId, revision);
    if (!stored) throw missingEvent(taskStream(taskId), revision);
    return stored;
  }

  /** The event without its content. */
  peek<C extends Catalog>(catalog: C, stored: StoredEvent): Logged<C> {
    return peekEvent(catalog, stored);
  }

  open<C extends Catalog>(catalog: C, stored: StoredEvent): Promise<Logged<C>> {
    return this.reading(stored.stream, () => decode(this, catalog, stored));
  }

  peekTaskEvent(stored: StoredEvent): Logged<TaskCatalog> {
    return peekEvent(this.domain.taskEvents, stored);
  }

  openTaskEvent(stored: StoredEvent): Promise<Logged<TaskCatalog>> {
    return this.open(this.domain.taskEvents, stored);
  }

  /** Reads and opens an event that the task is known to have. */
  async readTaskEvent(taskId: string, revision: number): Promise<Logged<TaskCatalog>> {
    return this.openTaskEvent(await this.requireOfTask(taskId, revision));
  }

  peekAny(stored: StoredEvent): Logged<AnyCatalog> {
    return peekEvent(this.domain.events as AnyCatalog, stored);
  }

  openAny(stored: StoredEvent): Promise<Logged<AnyCatalog>> {
    return this.open(this.domain.events as AnyCatalog, stored);
  }

  /** Like `openAny`, for these events. It looks their keys up together and once, and leaves damage to its caller. */
  async opener(
    events: readonly StoredEvent[],
  ): Promise<(stored: StoredEvent) => Logged<AnyCatalog> | Promise<Logged<AnyCatalog>>> {
    return decoder(this, this.domain.events as AnyCatalog, await protectionsOf(this, events));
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
}
