import { LRUCache } from "lru-cache";
import { hasCode } from "../../domain/core/errors.ts";
import {
  CorruptLogError,
  checkLink,
  decodeHeader,
  type EventRef,
  missingEvent,
  type StreamHead,
} from "../../domain/log/envelope.ts";
import { taskStream } from "../../domain/log/streams.ts";
import type { StoredEvent } from "./event-store.ts";
import type { Log } from "./log.ts";

/** A stream that has been set aside, and the first place in it that is known to be bad. */
export interface Damage extends EventRef {
  /** Holds none of the stream's content, since it outlives an erasure. */
  problem: string;
  /** Whom the stream is about, where that is known. */
  subjectRefs?: string[] | null;
}

/** The damage itself, and that of a stream which cannot be read without the damaged one, such as a fork's. */
export function damageOf({ place, problem }: CorruptLogError, dependent = place.stream): Damage[] {
  const own = { ...place, problem };
  if (dependent === place.stream) return [own];
  return [own, { stream: dependent, revision: 0, problem: `it depends on ${place.stream}, which is damaged` }];
}

/** Reads a stream whole, and gives what is wrong with it. It must reach at least to that place. */
export async function inspectStream(log: Log, place: EventRef): Promise<Damage[]> {
  let head: StreamHead | null = null;
  try {
    for await (const page of log.pages(place.stream)) {
      for (const stored of page) {
        checkLink(head, await log.openAny(stored));
        head = stored;
      }
    }
    const next = (head?.revision ?? -1) + 1;
    if (next <= place.revision) throw missingEvent(place.stream, next);
    return [];
  } catch (error) {
    if (error instanceof CorruptLogError) return damageOf(error, place.stream);
    throw error;
  }
}

/** For the state of a stream that a read model lists. If there is none because the stream is gone, that is damage. */
export async function listedIn<T>(log: Log, stream: string, loading: Promise<T>): Promise<T> {
  const loaded = await loading;
  if (loaded === undefined) await log.storedAt({ stream, revision: 0 });
  return loaded;
}

/** For work on one of the tasks that a read model lists. One that is damaged, or gone, is set aside and passed over. */
export function ifTaskIsWhole<T>(log: Log, taskId: string, work: () => Promise<T>): Promise<T | undefined> {
  return log.unlessDamaged(() =>
    work().catch((error) => {
      throw hasCode(error, "NOT_FOUND") ? missingEvent(taskStream(taskId), 0) : error;
    }),
  );
}

/** For a reader of the whole log: checks that an event matches its hash, and follows the one before it in its stream. */
export function linkCheck(log: Log): (stored: StoredEvent) => Promise<void> {
  const heads = new LRUCache<string, StreamHead>({ max: 20_000 });
  return async (stored) => {
    const { id, stream, revision, hash } = stored;
    const header = decodeHeader(stored);
    let previous = revision === 0 ? null : heads.get(stream);
    if (previous !== null && previous?.revision !== revision - 1) {
      previous = await log.find(stream, revision - 1);
      if (!previous) throw missingEvent(stream, revision - 1);
    }
    checkLink(previous, header);
    heads.set(stream, { id, revision, hash });
  };
}
