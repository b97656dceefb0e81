import type { Logger } from "../../runtime/core/logger.ts";
import type { Position, StoredEvent } from "../../runtime/log/event-store.ts";
import { type Batch, FanOut, type Subscriber } from "../../runtime/log/fan-out.ts";
import type { Feed } from "../../runtime/log/feed.ts";
import { FollowedSubject } from "../../runtime/log/followed-subject.ts";
import type { Projection } from "../engine/projection.ts";
import type { ReadModels } from "../engine/read-models.ts";
import { type EventCriteria, eventsMatching, sourcesOf } from "./queries.ts";
import { Filter, Sieve } from "./sieve.ts";

const FOLLOW_PAGE = 200;
const ADVANCES_KEPT = 32;
/** The sieve has tested every filter already, so one topic is enough. */
const TOPICS = ["any"];

/** An advance of the read models. Only the filters that were there before it, up to `lastSifted`, have been sifted. */
interface Advance extends Batch {
  lastSifted: number;
  passed: ReadonlySet<Filter>;
}

/** Follows some read models once for all the subscribers whose filters need just those. */
class Watch {
  readonly fanOut: FanOut<Advance>;
  private readonly filters = new Set<Filter>();
  private joined = 0;

  constructor(
    private readonly models: ReadModels,
    private readonly sources: Projection[],
    private readonly sieve: Sieve,
    logger: Logger,
  ) {
    const read = (after: Position, signal: AbortSignal) => this.advances(after, signal, true);
    const source = { head: () => models.log.head(), read, itemsKept: ADVANCES_KEPT };
    this.fanOut = models.log.shared.cache(() => new FanOut(source, logger));
  }

  /** The ranges of the log in which the filter may match, each as soon as the read models have taken it in. */
  async *ranges(filter: Filter, after: Position, signal: AbortSignal): AsyncGenerator<[Position, Position]> {
    const number = ++this.joined;
    const subscriber: Subscriber<Advance> = {
      topics: () => TOPICS,
      wants: ({ lastSifted, passed }) => number > lastSifted || passed.has(filter),
      read: (position, leaving) => this.advances(position, leaving, false),
    };
    this.filters.add(filter);
    try {
      for await (const [{ upTo }, position] of this.fanOut.follow(after, subscriber, signal)) yield [position, upTo];
    } finally {
      this.filters.delete(filter);
    }
  }

  private async *advances(from: Position, signal: AbortSignal, sifts: boolean): AsyncGenerator<Advance> {
    for (let after = from; ; ) {
      const reached = await this.models.beyond(this.sources, after, signal);
      if (signal.aborted) return;
      const lastSifted = sifts ? this.joined : 0;
      const { upTo, passed } = sifts
        ? await this.sieve.sift([...this.filters], after, reached)
        : { upTo: reached, passed: new Set<Filter>() };
      yield { after, upTo, lastSifted, passed, size: 1, topics: TOPICS };
      after = upTo;
    }
  }
}

/** What the subscribers to events share in one process. `models` holds every scope. */
export class EventFanOut {
  /** Filters with no text have a watch of their own, so that they never wait for the text index. */
  private readonly watches: Record<"plain" | "text", Watch>;
  private readonly reads = new Map<string, Promise<unknown>>();

  constructor(models: ReadModels, feed: Pick<Feed, "readAll">, logger: Logger) {
    const watch = (criteria: EventCriteria) => new Watch(models, sourcesOf(criteria), new Sieve(models, feed), logger);
    this.watches = { plain: watch({}), text: watch({ text: "" }) };
  }

  get subscribers(): number {
    return this.watches.plain.fanOut.subscribers + this.watches.text.fanOut.subscribers;
  }

  ranges(filter: Filter, after: Position, signal: AbortSignal): AsyncGenerator<[Position, Position]> {
    return this.watches[filter.terms.length > 0 ? "text" : "plain"].ranges(filter, after, signal);
  }

  /** Lets those who make the same read in the same scope at the same time share it. Nothing is kept afterwards. */
  share<T>({ log: { scope } }: ReadModels, what: unknown, read: () => Promise<T>): Promise<T> {
    const key = JSON.stringify([scope ?? "all", what]);
    const reading = this.reads.get(key) ?? read().finally(() => this.reads.delete(key));
    this.reads.set(key, reading);
    return reading as Promise<T>;
  }
}

/** Follows the events of one scope. */
export class EventFollower {
  constructor(
    private readonly models: ReadModels,
    private readonly fanOut: EventFanOut,
  ) {}

  get subscribers(): number {
    return this.fanOut.subscribers;
  }

  /**
   * Checks the criteria at once. The function that it gives yields each matching event after that position, once and in
   * order, as the read model takes it in. The subject is given by its name, since it may have no reference yet.
   */
  prepare(
    { subject: name, ...criteria }: Omit<EventCriteria, "subjectRef"> & { subject?: string | undefined },
    after: Position,
  ): (signal: AbortSignal) => AsyncGenerator<StoredEvent> {
    const { log } = this.models;
    const filter = new Filter(criteria, log.scope, name === undefined ? undefined : new FollowedSubject(log, name));
    return (signal) => this.follow(filter, criteria, after, signal);
  }

  private async *follow(filter: Filter, criteria: EventCriteria, after: Position, signal: AbortSignal) {
    await filter.subject?.lookUp();
    for await (const [from, upTo] of this.fanOut.ranges(filter, after, signal)) {
      const subjectRef = await filter.subject?.lookUp();
      if (!filter.awaitsSubject) yield* this.matching({ ...criteria, subjectRef }, from, upTo, signal);
    }
  }

  /** The sieve only saves work. What keeps scopes apart is that these reads are bound to this one. */
  private async *matching(criteria: EventCriteria, after: Position, upTo: Position, signal: AbortSignal) {
    const { models, fanOut } = this;
    const { log } = models;
    for (let position: Position | undefined = after; position !== undefined && !signal.aborted; ) {
      const from: Position = position;
      const page = await fanOut.share(models, [criteria, from, upTo], () =>
        eventsMatching(models, criteria, ["place <= ?", upTo, "place_min <= ?"]).page(from, FOLLOW_PAGE),
      );
      for (const { item } of page) {
        const stored = await fanOut.share(models, item, () => log.unlessDamaged(() => log.storedAt(item)));
        if (stored) yield stored;
      }
      position = page.length === FOLLOW_PAGE ? page.at(-1)?.sortKey : undefined;
    }
  }
}
