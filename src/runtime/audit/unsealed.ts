import type { Head } from "../../domain/audit/seal.ts";
import type { EventRef } from "../../domain/log/envelope.ts";
import type { StoredEvent } from "../log/event-store.ts";
/** The events that no seal so far covers. */
export class Unsealed {
  count = 0;
  private readonly tails = new Map<string, { last: number; length: number }>();

  add({ stream, revision }: StoredEvent): void {
    this.tails.set(stream, { last: revision, length: (this.tails.get(stream)?.length ?? 0) + 1 });
    this.count++;
  }

  cover([stream, revision]: Head): void {
    const { last = 0, length = 0 } = this.tails.get(stream) ?? {};
    const left = Math.max(0, Math.min(length, last - revision));
    this.count -= length - left;
    if (left > 0) this.tails.set(stream, { last, length: left });
    else this.tails.delete(stream);
  }

  /** The first such event of each stream. */
  firsts(): EventRef[] {
    return [...this.tails].map(([stream, { last, length }]) => ({ stream, revision: last - length + 1 }));
  }
}
