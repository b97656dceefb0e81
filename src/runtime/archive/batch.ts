import { createHash } from "node:crypto";
import type { SegmentContents } from "../../domain/archive/events.ts";
import { CorruptLogError, decodeHeader, missingEvent } from "../../domain/log/envelope.ts";
import { dataOf } from "../log/codec.ts";
import { byPosition, type Position, type StoredEvent } from "../log/event-store.ts";
import { integrityCheck } from "../log/integrity.ts";
import { isSubject } from "../log/keyring.ts";
import type { Log } from "../log/log.ts";
import { sizeOf } from "../log/pages.ts";
import { needsOf, ownerIn } from "./needs.ts";
import type { Resting } from "./readiness.ts";

/** Streams that ran side by side share their blocks, so this bounds what is read to open one of them. */
export const SEGMENT_BYTES = 2 * 1024 * 1024;
const SEGMENT_STREAMS = 1000;

export type EventCheck = ReturnType<typeof integrityCheck>;

/** A stream that has been read and found whole. */
export interface Checked extends Resting, Pick<SegmentContents, "owners" | "needs"> {
  bytes: number;
  /** Undefined if they would fill a segment. They are then read again as they are written. */
  events: StoredEvent[] | undefined;
  /** Those of its last event. */
  hash: string;
  position: Position;
}

/** Throws if the stream is damaged, since the archive could never be repaired. */
export async function check(log: Log, checkEvent: EventCheck, resting: Resting): Promise<Checked> {
  const { stream, kind, from, to } = resting;
  const [owners, needs] = [new Set<string>(), new Set<string>()];
  let [events, bytes, last]: [StoredEvent[] | undefined, number, StoredEvent?] = [[], 0];
  for await (const page of log.storedPages(stream, from, to)) {
    for (const stored of page) {
      if (!last && stored.revision !== from) throw missingEvent(stream, from);
      for (const need of await needsOf(log, stored, await checkEvent(stored))) needs.add(need);
      const header = decodeHeader(stored);
      const { subjectRef } = dataOf(header);
      if (header.contentDigest !== null) owners.add(ownerIn(log, header));
      if (typeof subjectRef === "string") owners.add(subjectRef);
      [bytes, last] = [bytes + sizeOf(stored), stored];
      if (bytes > SEGMENT_BYTES) events = undefined;
      events?.push(stored);
    }
  }
  if (last?.revision !== to) throw missingEvent(stream, (last?.revision ?? from - 1) + 1);
  const subjects: string[] = [];
  for (const ref of owners) if (isSubject(await log.keyring.byRef(ref))) subjects.push(ref);
  const checked = { ...resting, bytes, events, hash: last.hash, position: last.position, needs: [...needs] };
  // A subject can go on using an old blob for years, which must keep no other's from being disposed of.
  return kind === "blobs"
    ? { ...checked, owners: [...owners], group: `${subjects}` }
    : { ...checked, owners: subjects };
}

/** The streams that will share a segment. */
export class Batch {
  readonly streams: Checked[] = [];
  bytes = 0;

  hasRoomFor({ bytes }: Checked): boolean {
    return this.streams.length === 0 || (this.streams.length < SEGMENT_STREAMS && this.bytes + bytes <= SEGMENT_BYTES);
  }

  add(checked: Checked): void {
    this.streams.push(checked);
    this.bytes += checked.bytes;
  }

  contents(): SegmentContents {
    const own = new Set(this.streams.map(({ stream }) => stream));
    const all = (list: "owners" | "needs") => [...new Set(this.streams.flatMap((each) => each[list]))];
    return {
      pieces: this.streams.map(({ stream, from, to }) => [stream, from, to]),
      owners: all("owners"),
      needs: all("needs").filter((need) => !own.has(need)),
    };
  }

  /** In the order of their positions. A stream that is too large to be held is alone in its batch. */
  async *events(log: Log): AsyncGenerator<StoredEvent> {
    const large = this.streams.find(({ events }) => !events);
    if (!large) return yield* this.streams.flatMap(({ events = [] }) => events).sort(byPosition);
    const checkEvent = integrityCheck(log);
    for await (const page of log.storedPages(large.stream, large.from, large.to)) {
      for (const stored of page) {
        await checkEvent(stored);
        if (stored.revision === large.to && stored.hash !== large.hash)
          throw new CorruptLogError(stored, "the event has changed since it was read");
        yield stored;
      }
    }
  }
}

/** A digest of all that a store keeps of a run of events, by which a copy is compared with what it was made from. */
export class Fingerprint {
  events = 0;
  private readonly hash = createHash("sha256");

  add({ position, stream, revision, id, type, hash, mac, content }: StoredEvent): void {
    this.events++;
    this.hash.update(`${position} ${stream} ${revision} ${id} ${type} ${hash} ${mac} ${content?.length}\n`);
    if (content) this.hash.update(content);
  }

  equals(other: Fingerprint): boolean {
    return this.hash.copy().digest().equals(other.hash.copy().digest());
  }
}
