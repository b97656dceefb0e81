import { LRUCache } from "lru-cache";
import type { Redaction } from "../../domain/redaction/redaction.ts";
import { StreamRedaction } from "../../domain/redaction/stream-redaction.ts";
import type { Bus } from "../cluster/ports.ts";
import { upTo } from "../core/cache-size.ts";
import { type Clock, expiringAfter } from "../core/clock.ts";
import { Notifier } from "../core/notifier.ts";
import { Topics } from "../core/topics.ts";
import type { TaskReader } from "../task/reader.ts";

/** A piece of a reply that is still being written. */
export interface Delta {
  taskId: string;
  /** The revision of the `ModelRequested` event. A new one means that the reply has begun again. */
  revision: number;
  text: string;
}

const DELTA = "delta";
const WATCHING = "watching";
const WATCH_RENEWAL_MS = 3000;
/** Text is sent in pieces that fit in a payload of the bus even if every character needs an escape. */
const PIECES = /[\s\S]{1,500}/gu;

/**
 * Token deltas are live only: they are never stored, and the whole reply follows as an event.
 * They go on the bus only for a task that a follower, in any process, has lately asked for.
 */
export class Deltas {
  private readonly topics = new Topics<Delta>();
  private readonly watched = new LRUCache<string, true>({
    ...upTo(20_000),
    ...expiringAfter(this.clock, 3 * WATCH_RENEWAL_MS),
  });

  constructor(
    private readonly bus: Bus,
    private readonly clock: Clock,
  ) {
    bus.on(WATCHING, (taskId) => this.watched.set(String(taskId), true));
    bus.on(DELTA, (payload) => {
      const delta = payload as unknown as Delta;
      this.topics.emit(delta.taskId, delta);
    });
  }

  /** Publishes one reply, redacted. Call `end` only if it is complete, since it could end in half a secret. */
  writer(taskId: string, revision: number, redaction: Redaction): { write(text: string): void; end(): void } {
    const stream = new StreamRedaction(redaction);
    // Text that nobody follows is kept for the redactor, since a follower may join in the middle of a secret.
    let unseen = "";
    const publish = (shown: string) => {
      for (const text of shown.match(PIECES) ?? []) this.bus.publish(DELTA, { taskId, revision, text });
    };
    return {
      write: (text) => {
        if (!this.watched.has(taskId)) {
          unseen += text;
          return;
        }
        if (unseen !== "") stream.add(unseen);
        unseen = "";
        publish(stream.add(text));
      },
      end: () => {
        if (unseen === "") publish(stream.end());
      },
    };
  }

  get listeners(): number {
    return this.topics.size;
  }

  /** A slow reader gets what it missed of the current reply as one piece. */
  async *follow(taskId: string, signal: AbortSignal): AsyncGenerator<Delta> {
    const notifier = new Notifier(this.clock);
    let pending: Delta | undefined;
    const stop = this.topics.on(taskId, (delta) => {
      pending = pending?.revision === delta.revision ? { ...delta, text: pending.text + delta.text } : delta;
      notifier.notify();
    });
    let stopRenewing = () => {};
    const watch = () => {
      this.bus.publish(WATCHING, taskId);
      stopRenewing = this.clock.setTimer(WATCH_RENEWAL_MS, watch);
    };
    watch();
    try {
      while (!signal.aborted) {
        const delta = pending;
        pending = undefined;
        if (delta) yield delta;
        else await notifier.wait(Infinity, signal);
      }
    } finally {
      stopRenewing();
      stop();
    }
  }
}

/** Follows only the tasks that the reader has. */
export function deltasIn(reader: TaskReader, deltas: Deltas): Pick<Deltas, "follow"> {
  return {
    async *follow(taskId, signal) {
      await reader.require(taskId);
      yield* deltas.follow(taskId, signal);
    },
  };
}
