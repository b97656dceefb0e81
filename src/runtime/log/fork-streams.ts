import { LRUCache } from "lru-cache";
import { decodeHeader, type Header, missingEvent } from "../../domain/log/envelope.ts";
import { isForkStream, taskStream } from "../../domain/log/streams.ts";
import { upTo } from "../core/cache-size.ts";
import { dataOf } from "./codec.ts";
import type { EventStore, StoredEvent } from "./event-store.ts";
import { firstPage, isFullPage } from "./pages.ts";

/**
 * A fork's own stream counts from 0, like any other, and each of its headers says how many events it inherits (`base`).
 * A task's readers see the inherited events first. This gives an event the revision by which those readers know it.
 */
export function asContinued(stored: StoredEvent): StoredEvent {
  if (!isForkStream(stored.stream) || stored.base !== undefined) return stored;
  const { base = 0 } = decodeHeader(stored);
  return { ...stored, base, revision: base + stored.revision };
}

/** The id of the task that a fork was made from, which the first event of its stream names. */
export function parentOf(header: Header): string {
  return String(dataOf(header).parent);
}

function requireNoGap(stream: string, from: number, events: StoredEvent[]): StoredEvent[] {
  const gap = events.findIndex(({ revision }, index) => revision !== Math.max(0, from) + index);
  if (gap >= 0) throw missingEvent(stream, from + gap);
  return events;
}

export class ForkStreams {
  private readonly origins = new LRUCache<string, { parent: string; base: number }>(upTo(5000));

  constructor(private readonly store: EventStore) {}

  /** As `EventStore.read`, with what a fork inherits. A gap is damage. */
  async read(stream: string, from: number, limit: number): Promise<StoredEvent[]> {
    if (!isForkStream(stream)) return requireNoGap(stream, from, await this.store.read(stream, from, limit));
    const origin = await this.originOf(stream);
    if (!origin) return [];
    const { parent, base } = origin;
    const inherited = from < base ? await this.read(parent, from, Math.min(limit, base - from)) : [];
    if (isFullPage(inherited, limit)) return inherited;
    if (from + inherited.length < base) throw missingEvent(parent, from + inherited.length);
    const own = await this.store.read(stream, Math.max(0, from - base), limit - inherited.length);
    const continued = own.map((stored) => ({ ...stored, base, revision: base + stored.revision }));
    return firstPage(requireNoGap(stream, from, [...inherited, ...continued]), limit);
  }

  private async originOf(stream: string) {
    if (!this.origins.has(stream)) {
      const header = requireNoGap(stream, 0, await this.store.read(stream, 0, 1)).map(decodeHeader)[0];
      if (header) this.origins.set(stream, { parent: taskStream(parentOf(header)), base: header.base ?? 0 });
    }
    return this.origins.get(stream);
  }
}
