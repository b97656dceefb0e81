import { messageOf } from "../../domain/core/errors.ts";
import type { Logger } from "../core/logger.ts";
import { Topics } from "../core/topics.ts";
import type { Position } from "./event-store.ts";

/** What was made of the log after one position, up to and including another. */
export interface Batch {
  after: Position;
  upTo: Position;
  /** How many items it holds. One that has none counts as one. */
  size: number;
  /** The topics whose subscribers it may concern. */
  topics: Iterable<string>;
}

/** Gives batches with no gap between them, until the signal aborts. */
type Read<B> = (after: Position, signal: AbortSignal) => AsyncIterable<B>;

export interface Source<B> {
  head(): Promise<Position>;
  read: Read<B>;
  /** The most items that the recent batches hold together. */
  itemsKept: number;
}

export interface Subscriber<B> {
  /** It is asked only about batches with one of these topics. They are read again each time that it waits. */
  topics(): readonly string[];
  /** It may say yes to a batch that has nothing for it, but must never say no to one that has. */
  wants(batch: B): boolean;
  /** Its own cursor, for what the shared reader has not kept. */
  read: Read<B>;
}

/** The shared reader. It has kept the batches after `from`, up to `reached`. */
interface Run<B> {
  stopping: AbortController;
  from: Position;
  reached: Position;
  recent: B[];
  items: number;
}

const later = (a: Position, b: Position) => (a > b ? a : b);

/**
 * Reads the log once for all subscribers, while there are any, and wakes only those that want a batch. A subscriber that
 * falls behind the recent batches reads by itself until it is among them again, so it misses nothing and has no backlog.
 * So does each one when the shared reader fails, and an error then ends only the subscriptions that meet it themselves.
 *
 * The shared batches hold the data of every scope. They are for the subscriber to filter, and never to pass on whole.
 */
export class FanOut<B extends Batch> {
  /** How many subscribers there are, whether they wait or not. */
  subscribers = 0;
  private run: Run<B> | undefined;
  private starting: Promise<void> | undefined;
  private readonly byTopic = new Topics<B>();
  /** For each subscriber that waits, the function that wakes it with no batch. */
  private readonly waiting = new Set<() => void>();

  constructor(
    private readonly source: Source<B>,
    private readonly logger: Logger,
  ) {}

  /** Gives each batch that the subscriber may want, with the position after which the batch is new to it. */
  async *follow(after: Position, subscriber: Subscriber<B>, signal: AbortSignal): AsyncGenerator<[B, Position]> {
    this.subscribers++;
    try {
      for (let position = after; !signal.aborted; ) {
        if (!this.run) await this.start();
        const next = await this.next(position, subscriber, signal);
        if (signal.aborted) return;
        for await (const batch of next.batch ? [next.batch] : subscriber.read(next.after, signal)) {
          yield [batch, later(batch.after, next.after)];
          position = batch.upTo;
          if (!this.run || position >= this.run.from) break;
        }
      }
    } finally {
      if (--this.subscribers === 0) this.stop();
    }
  }

  /** Drops all that has been read, as an erasure requires, and reads on from the same position. */
  clear(): void {
    const reached = this.run?.reached;
    this.stop();
    if (reached !== undefined) void this.readFrom(reached);
  }

  /** Nothing before `after` concerns the subscriber. With no batch, it must read on from there by itself. */
  private async next(
    position: Position,
    subscriber: Subscriber<B>,
    signal: AbortSignal,
  ): Promise<{ after: Position; batch?: B | undefined }> {
    if (!this.run || position < this.run.from || signal.aborted) return { after: position };
    const isWanted = (batch: B) => batch.upTo > position && subscriber.wants(batch);
    const kept = this.run.recent.find(isWanted);
    if (kept) return { after: position, batch: kept };
    return new Promise((resolve) => {
      const wake = (batch?: B) => {
        for (const stopListening of listeners) stopListening();
        this.waiting.delete(release);
        signal.removeEventListener("abort", release);
        resolve({ after: later(position, batch?.after ?? this.run?.reached ?? position), batch });
      };
      const release = () => wake();
      const listeners = subscriber
        .topics()
        .map((topic) => this.byTopic.on(topic, (batch) => isWanted(batch) && wake(batch)));
      this.waiting.add(release);
      signal.addEventListener("abort", release);
    });
  }

  /** It starts at the head, so that no subscriber waits while another's past is read. */
  private start(): Promise<void> {
    this.starting ??= this.source
      .head()
      .then((head) => void this.readFrom(head), this.report)
      .finally(() => {
        this.starting = undefined;
      });
    return this.starting;
  }

  private stop(): void {
    this.run?.stopping.abort();
    this.run = undefined;
  }

  private async readFrom(from: Position): Promise<void> {
    const run: Run<B> = { stopping: new AbortController(), from, reached: from, recent: [], items: 0 };
    const { signal } = run.stopping;
    this.run = run;
    try {
      for await (const batch of this.source.read(from, signal)) {
        if (signal.aborted) return;
        for (const topic of batch.topics) this.byTopic.emit(topic, batch);
        keep(run, batch, this.source.itemsKept);
      }
    } catch (error) {
      if (signal.aborted) return;
      this.report(error);
      for (const release of this.waiting) release();
      this.stop();
    }
  }

  private readonly report = (error: unknown): void => {
    this.logger.warn({ cause: messageOf(error) }, "Cannot read the log for all subscribers, so each reads by itself");
  };
}

function keep<B extends Batch>(run: Run<B>, batch: B, itemsMax: number): void {
  run.reached = batch.upTo;
  run.recent.push(batch);
  run.items += batch.size || 1;
  while (run.items > itemsMax) {
    const oldest = run.recent.shift() as B;
    run.items -= oldest.size || 1;
    run.from = oldest.upTo;
  }
}
