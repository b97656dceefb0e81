import type { Actor } from "../../domain/actor.ts";
import type { Redaction } from "../../domain/audit/redaction.ts";
import { NO_REDACTION, redactContent } from "../../domain/audit/redaction.ts";
import { blobPointer, type Frame, INLINE_MAX_BYTES } from "../../domain/log/content.ts";
import type { Place } from "../../domain/log/envelope.ts";
import { CorruptLogError, decodeHeader, type EventBytes, type Header, type Tip } from "../../domain/log/envelope.ts";
import { type Catalog, currentVersion, type Fact, readPayload } from "../../domain/log/event-type.ts";
import { taskStream } from "../../domain/log/streams.ts";
import type { Instant } from "../../domain/time.ts";
import { COMMAND_PATIENCE_MS, outlast, type Patience } from "../async/outages.ts";
import { readBlob, writeBlob } from "./blobs.ts";
import { type Protection, plainOf, unwrap, wrap } from "./codec.ts";
import { type EventStore, NO_STREAM, type Position, type StoredEvent, WrongRevisionError } from "./event-store.ts";
import { ForkStreams } from "./fork-streams.ts";
import type { Keyring, Subject } from "./keyring.ts";
import { sealingKeyOf, subjectOf } from "./subjects.ts";

export interface NewEvent {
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
  tip: Tip | null;
  subjectRef: string | null;
  correlationId: string | null;
  /** For a fork. `tip` then counts what it inherits, and before its first event is its parent's. */
  base?: number | undefined;
}

/** An event as read from the log. */
export type Logged<C extends Catalog> = Fact<C> &
  Omit<Header, "type" | "data" | "at"> & { hash: string; position: Position; erased: boolean };

export const PAGE_EVENTS = 256;
/** Content beyond this much in one append goes to blobs, which leaves the other half of the limit to the headers. */
const APPEND_INLINE_MAX_BYTES = 512 * 1024;
const NEVER_A_BLOB_BYTES = 256;

/** Turns events into the bytes that a store keeps, and back: chain, sealing, blobs and upcasting. */
export class EventLog {
  readonly forks: ForkStreams;
  private readonly caches: { clear(): void }[] = [];

  constructor(
    readonly store: EventStore,
    private readonly keyring: Keyring,
    private readonly redaction: () => Redaction = () => NO_REDACTION,
  ) {
    this.forks = new ForkStreams(store);
  }

  /** Every event passes through here before it is decided on, so that what is used is what is stored. */
  readonly redacted = <Made extends { type: string; content: unknown }>(event: Made): Made => {
    const content = redactContent(event.type, event.content, this.redaction());
    return content === event.content ? event : { ...event, content };
  };

  /** For a cache that holds content, and lives as long as the process. */
  registerCache(cache: { clear(): void }): void {
    this.caches.push(cache);
  }

  dropCaches(): void {
    for (const cache of this.caches) cache.clear();
  }

  /** As its digest covers it: unsealed, with its salt. Null when there is none, or its key is gone. */
  async plainContent(stored: StoredEvent): Promise<Buffer | null> {
    const header = decodeHeader(stored);
    const protection = await this.protectionOf(header.keyId, header.stream);
    return protection?.key === null || header.contentDigest === null
      ? null
      : plainOf(header, stored, protection?.key ?? null);
  }

  /** Gives the tip after each event. An outage is waited out with the same ids, so nothing is stored twice. */
  async append(catalog: Catalog, target: Target, events: NewEvent[], patience: Patience): Promise<Tip[]> {
    const { bytes, tips } = await outlast(patience, () => this.encode(catalog, target, events));
    await outlast(patience, () =>
      this.store.append(target.stream, (target.tip?.revision ?? NO_STREAM) - (target.base ?? 0), bytes),
    );
    return tips;
  }

  /** For a stream of one event. If that is there already, it stays. */
  async appendFirst(catalog: Catalog, stream: string, event: NewEvent): Promise<void> {
    await this.append(
      catalog,
      { stream, tip: null, subjectRef: null, correlationId: null },
      [event],
      COMMAND_PATIENCE_MS,
    ).catch((error) => {
      if (!(error instanceof WrongRevisionError)) throw error;
    });
  }

  /** The stream from that revision on, a page at a time. With `own`, a fork's as it is stored. */
  async *pages(stream: string, from = 0, upTo = Infinity, own = false): AsyncGenerator<StoredEvent[]> {
    for (let next = from; next <= upTo; next += PAGE_EVENTS) {
      const page = await (own ? this.store : this.forks).read(stream, next, Math.min(PAGE_EVENTS, upTo - next + 1));
      if (page.length > 0) yield page;
      if (page.length < PAGE_EVENTS) return;
    }
  }

  /** For an event that something points at, and that must be there. */
  async storedAt(place: Place): Promise<StoredEvent> {
    const [stored] = await this.store.read(place.stream, place.revision, 1);
    if (stored?.revision !== place.revision) throw new CorruptLogError(place, "the event is missing");
    return stored;
  }

  /** By the revision that the task's readers know it by. */
  async ofTask(taskId: string, revision: number): Promise<StoredEvent | undefined> {
    return (await this.forks.read(taskStream(taskId), revision, 1))[0];
  }

  /** The event without its content. */
  peek<C extends Catalog>(catalog: C, stored: StoredEvent): Logged<C> {
    return peekEvent(catalog, stored);
  }

  async open<C extends Catalog>(catalog: C, stored: StoredEvent): Promise<Logged<C>> {
    const header = decodeHeader(stored);
    const protection = await this.protectionOf(header.keyId, header.stream);
    const erased = protection?.key === null;
    if (erased || header.contentDigest === null) return assemble(catalog, stored, header, null, erased);
    if (stored.source) return assemble(catalog, stored, header, stored.source.content, false);
    const key = protection?.key ?? null;
    const { kind, payload } = unwrap(header, stored, key);
    const bytes = kind === "blob" ? await readBlob(this.store, blobPointer.parse(parse(payload)), key) : payload;
    return assemble(catalog, stored, header, kind === "bytes" ? bytes : parse(bytes), false);
  }

  /** Null once the subject has been erased. */
  subject(ref: string): Promise<Subject | null> {
    return subjectOf(ref, this.keyring, this.store);
  }

  /** Null for a task that has none, too. */
  async subjectOf({ subjectRef }: { subjectRef: string | null }): Promise<Subject | null> {
    return subjectRef === null ? null : this.subject(subjectRef);
  }

  async protectionOf(keyId: string | null, stream: string): Promise<Protection> {
    return keyId === null ? null : { keyId, key: await sealingKeyOf(keyId, stream, this.keyring, this.store) };
  }

  private async encode(catalog: Catalog, { stream, tip, subjectRef, correlationId, base }: Target, events: NewEvent[]) {
    const protection = events.some(({ content }) => content !== null)
      ? await this.protectionOf(subjectRef, stream)
      : null;
    const bytes: EventBytes[] = [];
    const tips: Tip[] = [];
    let room = APPEND_INLINE_MAX_BYTES;
    for (const event of events) {
      const type = catalog[event.type];
      if (!type) throw new Error(`${event.type} is not an event of ${stream}.`);
      let content: Frame | null = event.content === null ? null : framed("json", event.content);
      const fits = Math.max(NEVER_A_BLOB_BYTES, Math.min(room, INLINE_MAX_BYTES));
      if (content && content.payload.length > fits && protection?.key !== null) {
        content = framed("blob", await writeBlob(this.store, content.payload, protection?.key ?? null, event));
      }
      room -= content?.payload.length ?? 0;
      const previous = tips.at(-1) ?? tip;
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
      tips.push(wrapped.tip);
    }
    return { bytes, tips };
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
  const payload = isChecked ? given : readPayload(catalog, header.type, header.version, given);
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
