import { PerdureError } from "../../../domain/core/errors.ts";
import type { EventBytes, EventRef } from "../../../domain/log/envelope.ts";
import { blobStream } from "../../../domain/log/streams.ts";
import { type Directory, HORIZON_TRUSTED_MS, type Horizon } from "../../../runtime/archive/ports.ts";
import { type Clock, SYSTEM_CLOCK } from "../../../runtime/core/clock.ts";
import { retryWhileUnavailable } from "../../../runtime/core/retry.ts";
import {
  byPosition,
  type EventStore,
  NO_STREAM,
  type Position,
  type Retirement,
  START,
  type StoredEvent,
} from "../../../runtime/log/event-store.ts";
import { firstPage, isFullPage, lastEvent } from "../../../runtime/log/pages.ts";
import { isPlaceholder, type Selection } from "../../../runtime/log/selection.ts";
import type { ColdStore } from "./cold-store.ts";

const CATCH_UP_EVENTS = 2000;

/**
 * One log over the hot store and the archive. Each read goes to the hot store first, and to the directory only
 * afterwards. An event is listed there before it leaves the hot store, so it is always found in one of the two.
 */
export class TieredStore implements EventStore {
  readonly logId: string;
  readonly readLocations: EventStore["readLocations"];
  readonly continuesPast: EventStore["continuesPast"];
  private known: { askedAt: number; horizon: Promise<Horizon> } | undefined;

  constructor(
    private readonly hot: EventStore,
    private readonly directory: Directory,
    private readonly cold: ColdStore,
    private readonly clock: Clock,
  ) {
    this.logId = hot.logId;
    // Both tell of the ends of streams, which stay hot.
    this.readLocations = hot.readLocations?.bind(hot);
    this.continuesPast = hot.continuesPast?.bind(hot);
  }

  head(): Promise<Position> {
    return this.hot.head();
  }

  append(stream: string, expected: number, events: EventBytes[]): Promise<Position> {
    // An equal blob may be there already, and its writer then relies on that one.
    if (expected !== NO_STREAM || !stream.startsWith(blobStream(""))) return this.hot.append(stream, expected, events);
    return this.use(stream).then(() => this.hot.append(stream, expected, events));
  }

  async read(stream: string, from: number, limit: number): Promise<StoredEvent[]> {
    const hot = await this.hot.read(stream, from, limit);
    if (hot.every((event, index) => event.revision === from + index && !isStub(event))) return hot;
    const piece = await this.directory.pieceAt({ stream, revision: from });
    // With no piece, a gap is damage, which the reader finds.
    if (!piece || piece.from > from) return this.withoutDisposed(hot.filter((event) => !isStub(event)));
    const cold = await this.cold.read(piece.segment, stream, from, limit);
    if (isFullPage(cold, limit)) return cold;
    return firstPage([...cold, ...(await this.read(stream, piece.to + 1, limit - cold.length))], limit);
  }

  async last(stream: string, known: number): Promise<StoredEvent | undefined> {
    const last = await lastEvent(this.hot, stream, known);
    return last && isStub(last) ? (await this.read(stream, last.revision, 1))[0] : last;
  }

  async retirementOf(stream: string): Promise<Retirement | undefined> {
    if (isPast(START, await this.horizon())) return undefined;
    const piece = await this.directory.pieceAt({ stream, revision: 0 });
    if (piece) return { position: piece.segment.last, isDisposed: false };
    const disposal = (await this.directory.disposalsOf([stream])).get(stream);
    return disposal && { position: disposal.position, isDisposed: true };
  }

  async buildOn(event: EventRef): Promise<void> {
    const piece = (await this.use(event.stream)) && (await this.directory.pieceAt(event));
    if (piece) await this.cold.probe(piece.segment);
  }

  async readAll(after: Position, limit: number, selection?: Selection): Promise<StoredEvent[]> {
    let page: StoredEvent[] = [];
    // Stubs and disposed events leave a page short, which must mean that the log ends.
    for (let from = after; ; ) {
      const hot = await this.hot.readAll(from, limit, selection);
      const horizon = hot.length > 0 && (await this.horizon());
      if (!horizon || isPast(from, horizon)) return page.length === 0 ? hot : firstPage([...page, ...hot], limit);
      const upTo = isFullPage(hot, limit) ? hot.at(-1)?.position : undefined;
      const segments = from < horizon.archived ? await this.directory.overlapping(from, upTo) : [];
      const cold = await this.cold.readAll(segments, from, upTo ?? hot.at(-1)?.position, limit);
      const archived = new Set(cold.map(({ position }) => position));
      const onlyHot = hot.filter((event) => !isStub(event) && !archived.has(event.position));
      const kept = from < horizon.disposed ? await this.withoutDisposed(onlyHot) : onlyHot;
      page = firstPage([...page, ...[...cold, ...kept].sort(byPosition)], limit);
      if (upTo === undefined || isFullPage(page, limit)) return page;
      from = upTo;
    }
  }

  /** A subscription to types alone is for news, which is never in the archive. */
  subscribe(after: Position, signal: AbortSignal, selection?: Selection): AsyncIterable<StoredEvent[]> {
    const pages = this.hot.subscribe(after, signal, selection);
    return selection && !selection.partition ? pages : this.withArchived(pages, after, signal, selection);
  }

  private async *withArchived(
    pages: AsyncIterable<StoredEvent[]>,
    after: Position,
    signal: AbortSignal,
    selection: Selection | undefined,
  ): AsyncGenerator<StoredEvent[]> {
    const throughOutages = <T>(work: () => Promise<T>) =>
      retryWhileUnavailable(SYSTEM_CLOCK, signal, work).catch((error) =>
        signal.aborted ? undefined : Promise.reject(error),
      );
    let position = after;
    for await (const page of pages) {
      const end = page.at(-1)?.position ?? position;
      const horizon = await throughOutages(() => this.horizon());
      if (!horizon) return;
      if (isPast(position, horizon)) yield page;
      else {
        for (let more = true; more; ) {
          const read = await throughOutages(() => this.readAll(position, CATCH_UP_EVENTS, selection));
          if (!read) return;
          const events = read.filter((event) => event.position <= end);
          position = events.at(-1)?.position ?? end;
          more = position < end && events.length === read.length;
          if (events.length > 0) yield events;
        }
      }
      position = end;
    }
  }

  /** It is asked for after a read of the hot store. The machine's own clock counts, as it does for `REMOVAL_DELAY_MS`. */
  private horizon(): Promise<Horizon> {
    const now = SYSTEM_CLOCK.elapsedMs();
    if (this.known && now - this.known.askedAt < HORIZON_TRUSTED_MS) return this.known.horizon;
    const known = { askedAt: now, horizon: this.directory.horizon() };
    this.known = known;
    known.horizon.catch(() => {
      known.askedAt = -Infinity;
    });
    return known.horizon;
  }

  /** A hot store may still show events that have been disposed of. EventStoreDB does until it is scavenged. */
  private async withoutDisposed(events: StoredEvent[]): Promise<StoredEvent[]> {
    const streams = new Set(events.filter((event) => !isPlaceholder(event)).map(({ stream }) => stream));
    if (streams.size === 0) return events;
    const disposals = await this.directory.disposalsOf([...streams]);
    return events.filter(({ stream, position }) => position > (disposals.get(stream)?.position ?? START));
  }

  /** Says whether the stream is archived. */
  private async use(stream: string): Promise<boolean> {
    const found =
      (await this.horizon()).archived === START ? "hot" : await this.directory.use(stream, this.clock.now());
    if (found === "going")
      throw new PerdureError("UNAVAILABLE", `${stream} is being disposed of. Try again in a moment.`);
    return found === "archived";
  }
}

/** A stub is what Postgres keeps of a stream's last archived event: its place, its id and its hash. */
const isStub = ({ type, stream }: StoredEvent): boolean => type === "" && stream !== "";

const isPast = (position: Position, { archived, disposed }: Horizon) => position >= archived && position >= disposed;
