import type { Clock } from "../core/clock.ts";
import { Notifier, pause } from "../core/notifier.ts";
import { retryWhileUnavailable } from "../core/retry.ts";
import { Topics } from "../core/topics.ts";
import { type EventStore, type Position, START, type StoredEvent } from "./event-store.ts";
import { asContinued, ForkStreams } from "./fork-streams.ts";
import { LatestEvents } from "./latest-events.ts";
import { isFullPage, PAGE_EVENTS } from "./pages.ts";
import type { Selection } from "./selection.ts";

const BUFFERED_EVENTS_MAX = 64;
const ANY = "";
const REOPEN_MS = 1000;

/**
 * One subscription to the log, or to a selection of it, shared by everything in the process that follows that. It is open
 * only while something listens. A follower is a cursor: one that falls behind reads from the store, so it misses nothing
 * and holds no backlog in memory.
 */
export class Feed {
  private readonly streams = new Topics<StoredEvent>();
  private readonly batches = new Topics<StoredEvent[]>();
  private readonly openings = new Topics<void>();
  private readonly latest = new LatestEvents();
  private position: Position = START;
  private readonly stopping = new AbortController();
  private running: Promise<void> | undefined;
  private readonly forks: ForkStreams;

  constructor(
    private readonly store: EventStore,
    private readonly clock: Clock,
    readonly selection?: Selection,
  ) {
    this.forks = new ForkStreams(store);
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    await this.running;
  }

  /** Listeners have heard of all that was stored from the feed's opening up to here. */
  get reached(): Position {
    return this.position;
  }

  get listeners(): number {
    return this.streams.size + this.batches.size;
  }

  onEvent(stream: string, listener: (event: StoredEvent) => void): () => void {
    this.running ??= this.pump();
    return this.streams.on(stream, listener);
  }

  /** The listener gets an empty batch when the feed has opened, since it has not heard of the events before that. */
  onBatch(listener: (events: StoredEvent[]) => void): () => void {
    this.running ??= this.pump();
    return this.batches.on(ANY, listener);
  }

  /**
   * Like `Log.readAll`, but it asks the store only for events that have not just passed through here. The page ends no
   * sooner than the feed has come, unless it is full.
   */
  async readAll(after: Position, limit: number): Promise<StoredEvent[]> {
    const held = this.latest.after(after, limit);
    if (held.length > 0) return held;
    const read = await this.store.readAll(after, limit, this.selection);
    // Those that have passed through here meanwhile are shared with other readers.
    const passed = this.latest.after(after, limit);
    return passed.length > 0 ? passed : read;
  }

  clear(): void {
    this.latest.clear();
  }

  /** Past events of the stream from that revision, then live ones. */
  async *follow(stream: string, from: number, signal: AbortSignal): AsyncGenerator<StoredEvent[]> {
    const notifier = new Notifier(this.clock);
    let next = from;
    let buffered: StoredEvent[] = [];
    let behind = true;
    const stop = this.onEvent(stream, (event) => {
      if (buffered.length < BUFFERED_EVENTS_MAX) buffered.push(event);
      else behind = true;
      notifier.notify();
    });
    const stopAwaitingOpening = this.openings.on(ANY, () => {
      behind = true;
      notifier.notify();
    });
    try {
      while (!signal.aborted) {
        let events = buffered.filter(({ revision }) => revision >= next);
        buffered = [];
        if (behind || (events[0]?.revision ?? next) !== next) {
          behind = false;
          events = await this.forks.read(stream, next, PAGE_EVENTS);
          if (isFullPage(events, PAGE_EVENTS)) behind = true;
        }
        next += events.length;
        if (events.length > 0) yield events;
        else if (!behind) await notifier.wait(Infinity, signal);
      }
    } finally {
      stop();
      stopAwaitingOpening();
    }
  }

  /** The whole log after that position, then live. */
  async *followAll(after: Position, signal: AbortSignal): AsyncGenerator<StoredEvent[]> {
    const notifier = new Notifier(this.clock);
    let position = after;
    const stop = this.onBatch(notifier.notify);
    try {
      while (!signal.aborted) {
        if (position >= this.reached) {
          await notifier.wait(Infinity, signal);
          continue;
        }
        const events = await this.readAll(position, PAGE_EVENTS);
        position = events.at(-1)?.position ?? this.reached;
        yield events;
      }
    } finally {
      stop();
    }
  }

  private async pump(): Promise<void> {
    const { signal } = this.stopping;
    const head = await retryWhileUnavailable(this.clock, signal, () => this.store.head()).catch(() => undefined);
    if (head !== undefined) {
      this.position = head;
      this.openings.emit(ANY);
      this.batches.emit(ANY, []);
      for await (const events of this.store.subscribe(head, signal, this.selection)) {
        if (this.streams.isEmpty && this.batches.isEmpty) break;
        this.latest.add(this.position, events, this.clock.elapsedMs());
        this.position = events.at(-1)?.position ?? this.position;
        for (const event of events)
          if (this.streams.has(event.stream)) this.streams.emit(event.stream, forFollowers(event));
        this.batches.emit(ANY, events);
      }
    } else await pause(this.clock, REOPEN_MS, signal);
    this.latest.clear();
    // A listener may have come while the subscription was closing.
    this.running = signal.aborted || this.listeners === 0 ? undefined : this.pump();
  }
}

/** An event that cannot be read must not end the subscription. Its stream's followers meet the damage themselves. */
function forFollowers(event: StoredEvent): StoredEvent {
  try {
    return asContinued(event);
  } catch {
    return event;
  }
}
