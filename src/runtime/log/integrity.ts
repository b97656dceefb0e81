import { LRUCache } from "lru-cache";
import { CorruptLogError, checkOwnLink, decodeHeader, type StreamHead } from "../../domain/log/envelope.ts";
import { SYSTEM_CLOCK } from "../core/clock.ts";
import { retryWhileUnavailable } from "../core/retry.ts";
import { unwrap } from "./codec.ts";
import { type EventLocation, type EventStore, type Position, START, type StoredEvent } from "./event-store.ts";
import type { Log } from "./log.ts";
import { encryptionKeyOf } from "./owners.ts";

const PAGE_EVENTS = 500;
const DEADLINE_MS = 30_000;

export const everyEvent = (store: EventStore, after = START, upTo?: Position) =>
  paged((position) => store.readAll(position, PAGE_EVENTS), after, upTo);

export const everyLocation = (store: EventStore, after: Position, upTo: Position) =>
  paged<EventLocation>(
    (position) => (store.readLocations ?? store.readAll).call(store, position, PAGE_EVENTS),
    after,
    upTo,
  );

async function* paged<Item extends EventLocation>(
  read: (after: Position) => Promise<Item[]>,
  after: Position,
  upTo?: Position,
): AsyncGenerator<Item, undefined> {
  for (let position = after, more = true; more; ) {
    const page = await retryWhileUnavailable(SYSTEM_CLOCK, DEADLINE_MS, () => read(position));
    yield* page.filter((event) => event.position <= (upTo ?? event.position));
    position = page.at(-1)?.position ?? position;
    more = page.length === PAGE_EVENTS && (upTo === undefined || position < upTo);
  }
}

/** Checks an event's hash, its link and its content. It remembers a bounded number of streams, and reads back for the rest. */
export function integrityCheck(log: Pick<Log, "store" | "keyring" | "domain">): (event: StoredEvent) => Promise<void> {
  const { store } = log;
  const heads = new LRUCache<string, StreamHead>({ max: 20_000 });
  return async (event) => {
    const { id, stream, revision, hash } = event;
    const previous =
      revision === 0 ? null : (heads.get(stream) ?? (await store.read(stream, revision - 1, 1))[0] ?? null);
    heads.set(stream, { id, revision, hash });
    const header = decodeHeader(event);
    if (revision > 0 && previous?.revision !== revision - 1) {
      throw new CorruptLogError(
        { stream, revision: previous && previous.revision < revision ? previous.revision + 1 : revision - 1 },
        "the event is missing",
      );
    }
    checkOwnLink(previous, header);
    if (header.contentDigest === null) {
      if (event.content !== null) throw new CorruptLogError(event, "the event has content that it was not stored with");
      return;
    }
    const key = header.keyId === null ? undefined : await encryptionKeyOf(header.keyId, stream, log);
    if (key !== null) unwrap(header, event, key ?? null);
  };
}

export interface Problem {
  stream: string | null;
  revision: number | null;
  message: string;
}
