import { LRUCache } from "lru-cache";
import { CorruptLogError } from "../../domain/log/envelope.ts";
import { namesIn, ownerStream } from "../../domain/log/streams.ts";
import { tenantOfStream } from "../../domain/log/tenant.ts";
import { upTo } from "../core/cache-size.ts";
import { ownershipIn } from "./codec.ts";
import type { EventStore, StoredEvent } from "./event-store.ts";
import { keyOwnerOf } from "./keyring.ts";

/** How many events may say whose a stream is, if the first is unreadable. */
const EVENTS_ASKED = 16;

/** Knows whose each stream is. That is told by the stream's first event, and never changes. */
export class StreamOwners {
  readonly known = new LRUCache<string, { ref: string | null }>(upTo(50_000));

  constructor(private readonly store: EventStore) {}

  /** Like `of`, and also undefined for a stream that has been deleted. */
  ifReadable(stream: string): Promise<{ ref: string | null } | undefined> {
    return this.of(stream).catch((error) => (error instanceof CorruptLogError ? undefined : Promise.reject(error)));
  }

  /** Undefined for a stream that does not exist. `start` is its first page, if that has been read already. */
  async of(stream: string, start?: StoredEvent[]): Promise<{ ref: string | null } | undefined> {
    const known = this.known.get(stream);
    if (known) return known;
    const [first] = start ?? (await this.store.read(stream, 0, 1));
    if (!first) return undefined;
    const [name] = namesIn(stream);
    if (stream === ownerStream(name)) return { ref: name };
    const told = ownershipIn(first) ?? (await this.store.read(stream, 0, EVENTS_ASKED)).map(ownershipIn).find(Boolean);
    if (!told) return { ref: tenantOfStream(stream) };
    const owner = { ref: keyOwnerOf(told.keyId) ?? told.tenant ?? null };
    this.known.set(stream, owner);
    return owner;
  }
}
