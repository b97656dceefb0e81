import { fileIn, type Segment, type SegmentContents } from "../../domain/archive/events.ts";
import { folderOf } from "../../domain/archive/manifest.ts";
import type { Period } from "../../domain/archive/period.ts";
import { chunksOf } from "../../domain/core/lists.ts";
import type { Instant } from "../../domain/core/time.ts";
import { ALL_TENANTS, whileHoldsStand } from "../log/owners.ts";
import { LiveNeeds } from "./live-needs.ts";
import type { ListedSegment } from "./ports.ts";
import { restingOf } from "./readiness.ts";
import type { Round } from "./round.ts";
import { requireSameArchive } from "./upload.ts";

type SegmentRecord = Segment & SegmentContents;

const HOLDS_AT_ONCE = 8;

/** Disposes of whole segments. The disposal is logged first, and whoever finds it unfinished carries it out. */
export class Disposer {
  private live: LiveNeeds | undefined;
  private expired: ListedSegment[] = [];

  constructor(private readonly round: Round) {}

  /** Logs the disposal of each segment that is that old, and that nothing holds or needs. */
  async decide(after: Period): Promise<void> {
    const { round } = this;
    const before = round.log.clock.now() - Math.max(after.ms, round.retention.keep?.ms ?? 0);
    await round.work.reopen();
    this.expired = await round.work.expired(before);
    // A segment may have waited only for another of these.
    for (let waiting = this.expired, count = Infinity; waiting.length < count; ) {
      const left: ListedSegment[] = [];
      for (const listed of waiting) {
        await round.goOn();
        const isGone = await round.unlessBad(listed.segment, () => this.dispose(listed, after, before));
        if (isGone) round.done.disposedSegments++;
        else if (isGone === false) left.push(listed);
      }
      [count, waiting] = [waiting.length, left];
    }
  }

  /** Deletes a segment whose disposal is logged, what the hot store has of its streams, and the files that only it named. */
  async carryOut(listed: ListedSegment): Promise<void> {
    const { archiveLog, hot, work, settings } = this.round;
    const record = await archiveLog.recordOf(listed);
    const position = await archiveLog.confirmDisposal(listed);
    const streams = this.streamsOf(record);
    await hot.remove(streams, position);
    const named = streams.length > 0 ? record.needs.filter(fileIn) : [];
    const [needed, live] = [await work.needed(named), named.length > 0 ? await this.liveNeeds() : undefined];
    const files = named.flatMap((need) => {
      const file = fileIn(need);
      return file && !needed.includes(need) && !live?.has(need, [file.ownerRef]) ? file : [];
    });
    await work.dropLeftovers(listed, streams, files);
    await requireSameArchive(this.round);
    await settings.objects.removeFolder(folderOf(record));
    await work.finish(listed);
  }

  private async dispose(listed: ListedSegment, after: Period, before: Instant): Promise<boolean> {
    const { log, locks, archiveLog, work, actor } = this.round;
    const record = await archiveLog.recordOf(listed);
    const { segment, events, newestAt, lockedUntil } = record;
    const streams = this.streamsOf(record);
    if (Date.parse(newestAt) > before || (lockedUntil && Date.parse(lockedUntil) > log.clock.now())) return false;
    if (streams.length > 0 && (record.kind === "seals" || (await this.isWanted(record, before)))) return false;
    if (await this.isHeld(record)) return false;
    try {
      if (!(await work.close(listed, before))) return false;
      // Asked again, since nothing new can come to need it from here on.
      if (streams.length > 0 && (await this.isWanted(record, before))) return false;
      return await whileHoldsStand(log, locks, ALL_TENANTS, async () => {
        const revision = await archiveLog.catchUp();
        if ((await this.isHeld(record)) || !(await work.close(listed, before))) return false;
        const data = { segment, streams: streams.length, events, newestAt, after: after.text };
        await archiveLog.append(revision, actor, { type: "SegmentDisposed", data, content: { streams } });
        return true;
      });
    } finally {
      await archiveLog.catchUp();
      await work.reopen();
    }
  }

  /** A segment of an earlier log is only a copy, since a migration takes every event along. */
  private streamsOf({ logId, pieces }: SegmentRecord): string[] {
    return logId === this.round.log.id ? pieces.map(([stream]) => stream) : [];
  }

  /** Whether another stream needs one of its streams, or one of them has gone on since it was archived. */
  private async isWanted({ pieces, owners, kind }: SegmentRecord, before: Instant): Promise<boolean> {
    const { log, work } = this.round;
    const streams = pieces.map(([stream]) => stream);
    if ((await work.needed(streams)).length > 0) return true;
    const continues = await log.continuesPast(pieces.map(([stream, , revision]) => ({ stream, revision })));
    for (const stream of streams.filter((_, index) => continues[index]))
      if (((await restingOf(this.round, stream))?.newestAt ?? Infinity) > before) return true;
    if (kind === "records") return false;
    const live = await this.liveNeeds();
    return streams.some((stream) => live.has(stream, kind === "blobs" ? owners : []));
  }

  private async isHeld({ owners }: SegmentRecord): Promise<boolean> {
    for (const some of chunksOf(owners, HOLDS_AT_ONCE))
      if ((await Promise.all(some.map((ref) => this.round.isHeld(ref)))).includes(true)) return true;
    return false;
  }

  /** The hot store is read once in a round, for the owners of every blob and file that the round may delete. */
  private async liveNeeds(): Promise<LiveNeeds> {
    const { log, archiveLog, work } = this.round;
    if (!this.live) {
      const owners = new Set<string>();
      for (const listed of [...this.expired, ...(await work.unfinished())]) {
        const record = await log.unlessDamaged(() => archiveLog.recordOf(listed));
        for (const ref of record?.kind === "blobs" ? record.owners : []) owners.add(ref);
        for (const file of record?.needs.flatMap((need) => fileIn(need) ?? []) ?? []) owners.add(file.ownerRef);
      }
      this.live = new LiveNeeds(this.round, owners);
    }
    await this.live.catchUp();
    return this.live;
  }
}
