import { setMaxListeners } from "node:events";
import type { Clock } from "../core/clock.ts";
import { Notifier, until } from "../core/notifier.ts";
import { Topics } from "../core/topics.ts";
import { type EventStore, type Position, START, type StoredEvent } from "./event-store.ts";
import { asContinued, ForkStreams } from "./fork-streams.ts";
import { LatestEvents } from "./latest-events.ts";
import { firstPage, isFullPage, PAGE_EVENTS } from "./pages.ts";

const BUFFERED_EVENTS_MAX = 64;
const WHOLE_LOG = "";
const SYNC_MS = 2000;

/**
 * The process's one subscription to the log, shared by everything that follows it. A follower is a cursor:
 * one that falls behind reads from the store, so it misses nothing and holds no backlog in memory.
 */
export class Feed {
  private readonly streams = new Topics<StoredEvent>();
  private readonly types = new Topics<void>();
  private readonly batches = new Topics<StoredEvent[]>();
  private readonly latest = new LatestEvents();
  private reached: Position = START;
  private readonly stopping = new AbortController();
  private running: Promise<void> | undefined;
  private syncing: Promise<unknown> = Promise.resolve();
  private nextSync: Promise<boolean> | undefined;
  private readonly forks: ForkStreams;

  constructor(
    private readonly store: EventStore,
    private readonly clock: Clock,
  ) {
    this.forks = new ForkStreams(store);
    setMaxListeners(0, this.stopping.signal);
  }

  async start(): Promise<void> {
    this.reached = await this.store.head();
    this.running = this.pump();
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    await this.running;
  }

  get listeners(): number {
    return this.streams.size + this.batches.size;
  }

  onEvent(stream: string, listener: (event: StoredEvent) => void): () => void {
    return this.streams.on(stream, listener);
  }

  /** For the rare events that every process must hear of. */
  onType(type: string, listener: () => void): () => void {
    return this.types.on(type, listener);
  }

  onBatch(listener: (events: StoredEvent[]) => void): () => void {
    return this.batches.on(WHOLE_LOG, listener);
  }

  /** Like `Log.readAll`, but it asks the store only for events that have not just passed through here. */
  async readAll(after: Position, limit: number): Promise<StoredEvent[]> {
    const held = this.latest.after(after, limit);
    if (isFullPage(held, limit)) return held;
    const rest = await this.store.readAll(held.at(-1)?.position ?? after, limit - held.length);
    return firstPage(held.concat(rest), limit);
  }

  /**
   * Waits until listeners have heard of every event that was stored before the call, and says whether they have. Calls
   * made during one read of the head share the next. A slow answer counts as false, since the process may have been
   * frozen after it read the head.
   */
  sync(): Promise<boolean> {
    this.nextSync ??= this.syncing.then(async () => {
      this.nextSync = undefined;
      const began = this.clock.elapsedMs();
      const reading = this.store.head().catch(() => undefined);
      this.syncing = reading;
      const head = await reading;
      if (head === undefined) return false;
      await until(this.clock, () => this.reached >= head, SYNC_MS, this.stopping.signal);
      return this.reached >= head && this.clock.elapsedMs() - began < SYNC_MS;
    });
    return this.nextSync;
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
        const held = this.latest.after(position, PAGE_EVENTS);
        const events = held.length > 0 ? held : await this.store.readAll(position, PAGE_EVENTS);
        position = events.at(-1)?.position ?? this.reached;
        yield events;
      }
    } finally {
      stop();
    }
  }

  private async pump(): Promise<void> {
    for await (const events of this.store.subscribe(this.reached, this.stopping.signal)) {
      this.latest.add(this.reached, events, this.clock.elapsedMs());
      this.reached = events.at(-1)?.position ?? this.reached;
      for (const event of events) {
        if (this.streams.has(event.stream)) this.streams.emit(event.stream, forFollowers(event));
        this.types.emit(event.type);
      }
      this.batches.emit(WHOLE_LOG, events);
    }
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
