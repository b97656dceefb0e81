import { LRUCache } from "lru-cache";
import type { Frame } from "../../domain/log/content.ts";
import { CorruptLogError, checkOwnLink, decodeHeader, type StreamHead } from "../../domain/log/envelope.ts";
import { upTo } from "../core/cache-size.ts";
import { unwrap } from "./codec.ts";
import type { StoredEvent } from "./event-store.ts";
import type { Log } from "./log.ts";

/** Checks an event's hash, its link and its content, which it gives. It remembers a bounded number of streams, and reads back for the rest. */
export function integrityCheck(log: Log): (event: StoredEvent) => Promise<Frame | undefined> {
  const heads = new LRUCache<string, StreamHead>(upTo(20_000));
  return async (event) => {
    const { id, stream, revision, hash } = event;
    const previous = revision === 0 ? null : (heads.get(stream) ?? (await log.find(stream, revision - 1)) ?? null);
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
      return undefined;
    }
    const protection = await log.protectionOf(header.keyId, stream);
    return protection?.key === null ? undefined : unwrap(header, event, protection?.key ?? null);
  };
}

export interface Problem {
  stream: string | null;
  revision: number | null;
  message: string;
}
