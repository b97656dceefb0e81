import { LRUCache } from "lru-cache";
import type { Segment } from "../../../domain/archive/events.ts";
import type { BlockEntry, Manifest } from "../../../domain/archive/manifest.ts";
import { chunksOf, groupsOf } from "../../../domain/core/lists.ts";
import type { SegmentName } from "../../../runtime/archive/ports.ts";
import { upTo } from "../../../runtime/core/cache-size.ts";
import { byPosition, type Position, type StoredEvent } from "../../../runtime/log/event-store.ts";
import { firstPage, isFullPage, totalSizeOf } from "../../../runtime/log/pages.ts";
import { hashed, type Unhashed } from "./block.ts";
import type { SegmentReader } from "./segment-reader.ts";

const MB = 1024 * 1024;
/** About what the objects of one event, and one entry of a manifest, take in memory. */
const EVENT_BYTES = 600;
const ENTRY_BYTES = 250;
const BLOCKS_AT_ONCE = 32;

/** The archived events, a block at a time, through caches of a fixed size. Readers get copies, on which they may leave what they decrypt. */
export class ColdStore {
  private readonly blocks = new LRUCache<string, Unhashed[], () => Promise<Unhashed[]>>({
    maxSize: 32 * MB,
    sizeCalculation: (events) => totalSizeOf(events) + events.length * EVENT_BYTES,
    fetchMethod: (_digest, _stale, { context }) => context(),
    ignoreFetchAbort: true,
  });
  private readonly manifests = new LRUCache<string, Manifest, SegmentName>({
    maxSize: 8 * MB,
    sizeCalculation: ({ blocks, streams }) =>
      (Object.values(streams).reduce((sum, index) => sum + 1 + index.length / 3, blocks.length) * ENTRY_BYTES) | 0,
    fetchMethod: (_digest, _stale, { context }) => this.reader.manifest(context),
    ignoreFetchAbort: true,
  });
  /** A read of the whole log passes many segments at once, and needs only this small part of each manifest. */
  private readonly entries = new LRUCache<string, BlockEntry[], SegmentName>({
    maxSize: 16 * MB,
    sizeCalculation: (entries) => entries.length * ENTRY_BYTES,
    fetchMethod: async (_digest, _stale, { context }) => (await this.manifestOf(context)).blocks,
    ignoreFetchAbort: true,
  });
  /** The block of a long task can span months of the log. This says, by its digest, where it has no event. */
  private readonly gaps = new LRUCache<string, { after: Position; next: Position }>(upTo(20_000));

  constructor(private readonly reader: SegmentReader) {}

  /** One page of a stream's events in that segment. */
  async read(segment: Segment, stream: string, from: number, limit: number): Promise<StoredEvent[]> {
    const { blocks, streams } = await this.manifestOf(segment);
    const index = streams[stream] ?? [];
    const start = Math.max(
      0,
      index.findLastIndex(([, first]) => first <= from),
    );
    const wanted = index.slice(start).flatMap(([block, first]) => (first < from + limit && blocks[block]) || []);
    let events: Unhashed[] = [];
    for (const some of chunksOf(wanted, BLOCKS_AT_ONCE)) {
      const read = await this.blocksAt(segment, some);
      events = events.concat(...read.map((all) => all.filter((one) => one.stream === stream && one.revision >= from)));
      if (isFullPage(events, limit)) break;
    }
    return firstPage(events, limit).map(hashed);
  }

  /** One page of the events after one position and up to another. The segments come by their first positions. */
  async readAll(
    segments: readonly Segment[],
    after: Position,
    upTo: Position | undefined,
    limit: number,
  ): Promise<StoredEvent[]> {
    let page: Unhashed[] = [];
    /** The page can only come to end sooner than this. */
    let end = upTo;
    const isWithin = (position: Position) => end === undefined || position <= end;
    for (const segment of segments) {
      if (!isWithin(segment.first)) break;
      for (const entry of await this.entries.forceFetch(segment.digest, { context: segment })) {
        if (entry.last <= after) continue;
        const gap = this.gaps.get(entry.digest);
        if (!isWithin(gap && gap.after <= after ? gap.next : entry.first)) break;
        const events = (await this.blocksAt(segment, [entry])).flat().filter(({ position }) => position > after);
        this.gaps.set(entry.digest, { after, next: events[0]?.position ?? entry.last });
        page = firstPage(page.concat(events.filter(({ position }) => isWithin(position))).sort(byPosition), limit);
        if (isFullPage(page, limit)) end = page.at(-1)?.position;
      }
    }
    return page.map(hashed);
  }

  /** Reads a little of a segment past the caches. */
  async probe(segment: Segment): Promise<void> {
    await this.reader.manifest(segment);
  }

  private manifestOf(segment: SegmentName): Promise<Manifest> {
    return this.manifests.forceFetch(segment.digest, { context: segment });
  }

  private blocksAt(segment: SegmentName, entries: readonly BlockEntry[]): Promise<Unhashed[][]> {
    return Promise.all(
      [...groupsOf(entries, ({ part }) => part).values()].flatMap((ofPart) => {
        const read = this.reader.blocks(segment, ofPart);
        return ofPart.map((entry) => this.blocks.forceFetch(entry.digest, { context: () => read(entry) }));
      }),
    );
  }
}
