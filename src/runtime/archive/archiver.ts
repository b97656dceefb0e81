import type { Segment } from "../../domain/archive/events.ts";
import { SEALS_STREAM } from "../../domain/audit/events.ts";
import { chunksOf } from "../../domain/core/lists.ts";
import type { Instant } from "../../domain/core/time.ts";
import { blobStream } from "../../domain/log/streams.ts";
import { integrityCheck } from "../log/integrity.ts";
import { Batch, type Checked, check, type EventCheck, SEGMENT_BYTES } from "./batch.ts";
import { candidatesUpTo, findCandidates, mayArchiveBlob, oldSeals } from "./candidates.ts";
import { restingOf } from "./readiness.ts";
import type { Round } from "./round.ts";
import { upload } from "./upload.ts";

const STREAMS_AT_ONCE = 4;
/** What the batches that are not yet full may hold together. */
const HELD_BYTES_MAX = 4 * SEGMENT_BYTES;

const isBlob = (stream: string) => stream.startsWith(blobStream(""));

/** Moves the streams that have been at rest since before the cutoff into segments. */
export class Archiver {
  private readonly batches = new Map<string, Batch>();
  private readonly checkEvent: EventCheck;
  private heldBytes = 0;

  constructor(
    private readonly round: Round,
    private readonly cutoff: Instant,
    private readonly onLogged: (segment: Segment) => Promise<void>,
  ) {
    this.checkEvent = integrityCheck(round.log);
  }

  async run(): Promise<void> {
    const { round, cutoff } = this;
    await findCandidates(round);
    await this.archiveAll((stream) => !isBlob(stream));
    await this.archiveAll(isBlob);
    const nextSeals = async () => {
      const resting = await oldSeals(round, cutoff);
      return resting && check(round.log, this.checkEvent, resting);
    };
    for (let more = true; more; ) {
      const seals = await round.unlessBad(SEALS_STREAM, nextSeals);
      if (seals) await this.add(seals);
      more = await this.flushAll();
    }
  }

  private async archiveAll(isWanted: (stream: string) => boolean): Promise<void> {
    for await (const streams of candidatesUpTo(this.round, this.cutoff)) {
      for (const some of chunksOf(streams.filter(isWanted), STREAMS_AT_ONCE)) {
        await this.round.goOn();
        const found = await Promise.all(some.map((stream) => this.round.unlessBad(stream, () => this.ifReady(stream))));
        for (const checked of found) if (checked) await this.add(checked);
      }
    }
    await this.flushAll();
  }

  /** A stream that is not at rest now cannot have been for long enough until `after` has passed again. */
  private async ifReady(stream: string): Promise<Checked | undefined> {
    const { log, work } = this.round;
    const now = log.clock.now();
    if (!(await log.has(stream))) return void (await work.forget([stream]));
    const resting =
      !isBlob(stream) || (await mayArchiveBlob(this.round, stream)) ? await restingOf(this.round, stream) : undefined;
    if (resting && resting.since <= this.cutoff) return check(log, this.checkEvent, resting);
    return void (await work.postpone(stream, resting?.since ?? now));
  }

  private async add(checked: Checked): Promise<void> {
    const key = `${checked.kind} ${checked.group}`;
    if (this.batches.get(key)?.hasRoomFor(checked) === false) await this.flush(key);
    const batch = this.batches.get(key) ?? new Batch();
    this.batches.set(key, batch);
    batch.add(checked);
    this.heldBytes += checked.bytes;
    if (!checked.events) await this.flush(key);
    if (this.heldBytes > HELD_BYTES_MAX) await this.flushAll();
  }

  /** Says whether a segment was logged. */
  private async flushAll(): Promise<boolean> {
    let isLogged = false;
    for (const key of [...this.batches.keys()]) isLogged = (await this.flush(key)) || isLogged;
    return isLogged;
  }

  private async flush(key: string): Promise<boolean> {
    const batch = this.batches.get(key);
    if (!batch) return false;
    this.batches.delete(key);
    this.heldBytes -= batch.bytes;
    await this.round.goOn();
    const segment = await upload(this.round, batch);
    if (segment) await this.onLogged(segment);
    return segment !== undefined;
  }
}
