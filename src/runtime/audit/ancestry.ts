import type { EventRef } from "../../domain/log/envelope.ts";
import { CorruptLogError, decodeHeader } from "../../domain/log/envelope.ts";
import { isForkStream, taskIdOf, taskStream } from "../../domain/log/streams.ts";
import type { EventStore, StoredEvent } from "../log/event-store.ts";

/** The part of one stream that a fork inherits: its events up to `revision`, as that stream counts them. */
export interface InheritedPart extends EventRef {
  /** What the hash there was when `fork` was made from it. */
  hash: string | null;
  fork: string;
}

/**
 * Where the first event of a fork's stream links to. That is not always in its parent's own stream, since a fork can be
 * made from an event that the parent itself inherits.
 */
export async function linkOf(store: EventStore, first: StoredEvent): Promise<InheritedPart> {
  const { base = 0, prevHash, data } = decodeHeader(first);
  const seen = new Set([first.stream]);
  for (let stream = taskStream(Object(data).parent); !seen.has(stream); ) {
    seen.add(stream);
    const parent = isForkStream(stream) ? decodeHeader(await firstOf(store, stream)) : undefined;
    const revision = base - 1 - (parent?.base ?? 0);
    if (revision >= 0) return { stream, revision, hash: prevHash, fork: first.stream };
    stream = taskStream(Object(parent?.data).parent);
  }
  throw new CorruptLogError(first, "the fork is its own ancestor");
}

/** What a stream inherits, from its nearest ancestor to the first. */
export async function* inheritedBy(store: EventStore, stream: string): AsyncGenerator<InheritedPart> {
  const seen = new Set<string>();
  for (let next = stream; isForkStream(next); ) {
    if (seen.has(next)) throw new CorruptLogError({ stream: next, revision: 0 }, "the fork is its own ancestor");
    seen.add(next);
    const part = await linkOf(store, await firstOf(store, next));
    yield part;
    next = part.stream;
  }
}

/** Finds an edit whose stream was given new hashes, also where no seal covers it. */
export async function checkInherited(store: EventStore, { stream, revision, hash, fork }: InheritedPart) {
  const [found] = await store.read(stream, revision, 1);
  const problem =
    found?.revision !== revision
      ? `the event is missing, though ${taskIdOf(fork)} was forked from it`
      : found.hash !== hash && `this event or an earlier one has changed since ${taskIdOf(fork)} was forked from it`;
  if (problem) throw new CorruptLogError({ stream, revision }, problem);
}

async function firstOf(store: EventStore, stream: string): Promise<StoredEvent> {
  const [first] = await store.read(stream, 0, 1);
  if (first?.revision !== 0) throw new CorruptLogError({ stream, revision: 0 }, "the event is missing");
  return first;
}
