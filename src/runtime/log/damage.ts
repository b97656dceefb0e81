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
import { upTo } from "../core/cache-size.ts";
import type { StoredEvent } from "./event-store.ts";
import type { Log } from "./log.ts";

/** A stream that has been set aside, and the first revision in it that is known to be bad. */
export interface Damage extends EventRef {
  /** What is wrong. It quotes no content, since it outlives an erasure. */
  problem: string;
  /** Whom the stream is about, where that is known. */
  subjectRefs?: string[] | null;
}

/** The damage itself, and that of a stream which cannot be read without the damaged one, such as a fork's. */
export function damageOf({ ref, problem }: CorruptLogError, dependent = ref.stream): Damage[] {
  const own = { ...ref, problem };
  if (dependent === ref.stream) return [own];
  return [own, { stream: dependent, revision: 0, problem: `it depends on ${ref.stream}, which is damaged` }];
}

/** Reads a whole stream, and gives what is wrong with it. A stream that ends before that revision is damaged. */
export async function inspectStream(log: Log, { stream, revision }: EventRef): Promise<Damage[]> {
  let head: StreamHead | null = null;
  try {
    for await (const page of log.pages(stream)) {
      for (const stored of page) {
        checkLink(head, await log.openAny(stored));
        head = stored;
      }
    }
    const next = (head?.revision ?? -1) + 1;
    if (next <= revision) throw missingEvent(stream, next);
    return [];
  } catch (error) {
    if (error instanceof CorruptLogError) return damageOf(error, stream);
    throw error;
  }
}

/** Loads a stream that a read model lists. If the stream turns out to be gone, that is reported as damage. */
export async function loadListed<T>(log: Log, stream: string, loading: Promise<T>): Promise<T> {
  const loaded = await loading;
  if (loaded === undefined) await log.storedAt({ stream, revision: 0 });
  return loaded;
}

/** Does work on a task that a read model lists. If the task is damaged or gone, it is set aside and skipped. */
export function unlessTaskDamaged<T>(log: Log, taskId: string, work: () => Promise<T>): Promise<T | undefined> {
  return log.unlessDamaged(() =>
    work().catch((error) => {
      throw hasCode(error, "NOT_FOUND") ? missingEvent(taskStream(taskId), 0) : error;
    }),
  );
}

/** For a reader of the whole log: checks that an event matches its hash, and follows the one before it in its stream. */
export function linkCheck(log: Log): (stored: StoredEvent) => Promise<void> {
  const heads = new LRUCache<string, StreamHead>(upTo(20_000));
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
