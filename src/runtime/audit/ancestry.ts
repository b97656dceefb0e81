import { CorruptLogError, decodeHeader, type EventRef, missingEvent } from "../../domain/log/envelope.ts";
import { isForkStream, taskIdOf, taskStream } from "../../domain/log/streams.ts";
import type { StoredEvent } from "../log/event-store.ts";
import { parentOf } from "../log/fork-streams.ts";
import type { Log } from "../log/log.ts";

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
export async function linkOf(log: Log, first: StoredEvent): Promise<InheritedPart> {
  const header = decodeHeader(first);
  const { base = 0, prevHash: hash } = header;
  const seen = new Set([first.stream]);
  for (let stream = taskStream(parentOf(header)); !seen.has(stream); ) {
    seen.add(stream);
    const parent = isForkStream(stream) ? decodeHeader(await firstOf(log, stream)) : undefined;
    const revision = base - 1 - (parent?.base ?? 0);
    if (revision >= 0) return { stream, revision, hash, fork: first.stream };
    if (parent) stream = taskStream(parentOf(parent));
  }
  throw new CorruptLogError(first, "the fork is its own ancestor");
}

/** What a stream inherits, from its nearest ancestor to the first. */
export async function* inheritedBy(log: Log, stream: string): AsyncGenerator<InheritedPart> {
  const seen = new Set<string>();
  for (let next = stream; isForkStream(next); ) {
    if (seen.has(next)) throw new CorruptLogError({ stream: next, revision: 0 }, "the fork is its own ancestor");
    seen.add(next);
    const part = await linkOf(log, await firstOf(log, next));
    yield part;
    next = part.stream;
  }
}

/** Finds an edit whose stream was given new hashes, also where no seal covers it. */
export async function checkInherited(log: Log, { stream, revision, hash, fork }: InheritedPart) {
  const found = await log.find(stream, revision);
  const problem = !found
    ? `the event is missing, though ${taskIdOf(fork)} was forked from it`
    : found.hash !== hash && `this event or an earlier one has changed since ${taskIdOf(fork)} was forked from it`;
  if (problem) throw new CorruptLogError({ stream, revision }, problem);
}

async function firstOf(log: Log, stream: string): Promise<StoredEvent> {
  const first = await log.find(stream, 0);
  if (!first) throw missingEvent(stream, 0);
  return first;
}
