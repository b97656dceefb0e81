import { Bell } from "../async/bell.ts";
import { Topics } from "../async/topics.ts";

/** A piece of a reply that is still being written. */
export interface Delta {
  taskId: string;
  /** The revision of the `ModelRequested` event. A new one means that the reply has begun again. */
  revision: number;
  text: string;
}

/** Token deltas are live only: they are never stored, and the whole reply follows as an event. */
export class Deltas {
  private readonly topics = new Topics<Delta>();

  publish(delta: Delta): void {
    this.topics.emit(delta.taskId, delta);
  }

  get listeners(): number {
    return this.topics.size;
  }

  /** A slow reader gets what it missed of the current reply as one piece. */
  async *follow(taskId: string, signal: AbortSignal): AsyncGenerator<Delta> {
    const bell = new Bell();
    let pending: Delta | undefined;
    const stop = this.topics.on(taskId, (delta) => {
      pending = pending?.revision === delta.revision ? { ...delta, text: pending.text + delta.text } : delta;
      bell.ring();
    });
    try {
      while (!signal.aborted) {
        const delta = pending;
        pending = undefined;
        if (delta) yield delta;
        else await bell.wait(Infinity, signal);
      }
    } finally {
      stop();
    }
  }
}
