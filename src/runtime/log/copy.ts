import { LRUCache } from "lru-cache";
import { PerdureError } from "../../domain/errors.ts";
import { checkLink, decodeHeader, type Tip } from "../../domain/log/envelope.ts";
import { outlast } from "../async/outages.ts";
import { unwrap } from "./codec.ts";
import { type EventStore, START, type StoredEvent } from "./event-store.ts";
import type { Keyring } from "./keyring.ts";
import { itemKeyOwner } from "./keyring.ts";
import { sealingKeyOf } from "./subjects.ts";

export interface CopyProgress {
  phase: "comparing" | "copying" | "verifying";
  events: number;
}

export interface Copy {
  source: EventStore;
  target: EventStore;
  keyring: Keyring;
  onProgress(progress: CopyProgress): void;
}

const PAGE_EVENTS = 500;
const APPEND_MAX_BYTES = 500_000;
const PATIENCE_MS = 30_000;

/**
 * Copies a log byte for byte and in its order, then compares the two whole. Because the order is kept, a copy that was
 * cut off is a prefix of its source: it needs no bookmark to be carried on, and any other target is refused untouched.
 */
export async function copyLog(copy: Copy): Promise<{ events: number; copied: number }> {
  const present = await compare(copy, "comparing");
  const check = integrityCheck(copy);
  let events = 0;
  let position = START;
  let run: StoredEvent[] = [];
  let runBytes = 0;
  for await (const event of everyEvent(copy.source)) {
    await outlast(PATIENCE_MS, () => check(event));
    position = event.position;
    if (++events <= present) continue;
    const bytes = event.header.length + (event.content?.length ?? 0);
    if (run[0] && (run[0].stream !== event.stream || runBytes + bytes > APPEND_MAX_BYTES)) {
      await append(copy.target, run);
      [run, runBytes] = [[], 0];
    }
    run.push(event);
    runBytes += bytes;
    copy.onProgress({ phase: "copying", events });
  }
  await append(copy.target, run);

  if ((await compare(copy, "verifying")) !== events || (await copy.source.readAll(position, 1)).length > 0) {
    throw new PerdureError("CONFLICT", "The log grew while it was copied. Stop every server, then run this again.");
  }
  return { events, copied: events - present };
}

async function append(target: EventStore, run: StoredEvent[]): Promise<void> {
  const [first] = run;
  if (first) await outlast(PATIENCE_MS, () => target.append(first.stream, first.revision - 1, run));
}

async function* everyEvent(store: EventStore): AsyncGenerator<StoredEvent, undefined> {
  for (let position = START, more = true; more; ) {
    const page = await outlast(PATIENCE_MS, () => store.readAll(position, PAGE_EVENTS));
    yield* page;
    position = page.at(-1)?.position ?? position;
    more = page.length === PAGE_EVENTS;
  }
}

/** Gives the number of events in the target, each of which equals the source's at the same place. */
async function compare({ source, target, onProgress }: Copy, phase: CopyProgress["phase"]): Promise<number> {
  const originals = everyEvent(source);
  let events = 0;
  for await (const event of everyEvent(target)) {
    if (!isSame((await originals.next()).value, event)) {
      const place = `${event.stream}, revision ${event.revision}`;
      throw new PerdureError(
        "CONFLICT",
        `The target holds events that are not this log's, from ${place} on. Use an empty target.`,
      );
    }
    onProgress({ phase, events: ++events });
  }
  return events;
}

function isSame(a: StoredEvent | undefined, b: StoredEvent): boolean {
  if (!a || (["id", "type", "stream", "revision", "hash"] as const).some((field) => a[field] !== b[field]))
    return false;
  return a.header.equals(b.header) && (a.content && b.content ? a.content.equals(b.content) : a.content === b.content);
}

/** Checks an event's hash, its link and its content, so that damage is found before it is copied. */
function integrityCheck({ source, keyring }: Copy): (event: StoredEvent) => Promise<void> {
  const tips = new LRUCache<string, Tip>({ max: 20_000 });
  return async (event) => {
    const { id, stream, revision, hash } = event;
    const header = decodeHeader(event);
    // Only the memory's own stream says whether its key was destroyed on purpose.
    const isChunk = event.type === "BlobChunkStored" && itemKeyOwner(header.keyId ?? "") !== undefined;
    const previous = revision === 0 ? null : (tips.get(stream) ?? (await source.read(stream, revision - 1, 1))[0]);
    checkLink(previous ?? null, header);
    const key =
      header.keyId === null || isChunk ? undefined : await sealingKeyOf(header.keyId, stream, keyring, source);
    if (header.contentDigest !== null && key !== null && !isChunk) unwrap(header, event, key ?? null);
    tips.set(stream, { id, revision, hash });
  };
}
