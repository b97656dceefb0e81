import { ARCHIVE_STREAM, archiveEvents, type Segment, type SegmentContents } from "../../domain/archive/events.ts";
import type { Actor } from "../../domain/core/actor.ts";
import { CorruptLogError } from "../../domain/log/envelope.ts";
import type { NewEvent } from "../../domain/log/event-type.ts";
import { authenticator } from "../../domain/log/owner.ts";
import { COMMAND_DEADLINE_MS } from "../core/retry.ts";
import type { Position, StoredEvent } from "../log/event-store.ts";
import type { Log } from "../log/log.ts";
import type { Directory, DirectoryChange, ListedSegment } from "./ports.ts";

/** The archive's own stream, and the directory that follows it. */
export class ArchiveLog {
  constructor(
    private readonly log: Log,
    private readonly directory: Directory,
  ) {}

  /** Brings the directory up to the end of the stream, and gives the revision there. */
  async catchUp(): Promise<number> {
    let revision = await this.directory.revision();
    for await (const page of this.log.storedPages(ARCHIVE_STREAM, revision + 1)) {
      for (const stored of page) {
        await this.directory.apply(await this.changeBy(stored, revision));
        revision = stored.revision;
      }
    }
    return revision;
  }

  /** Throws `WrongRevisionError` if the stream has gone past that revision. */
  async append(after: number, actor: Actor, event: NewEvent<typeof archiveEvents>): Promise<void> {
    const { log } = this;
    const head = after < 0 ? null : await log.storedAt({ stream: ARCHIVE_STREAM, revision: after });
    const target = { stream: ARCHIVE_STREAM, head, ownerRef: null, plain: true, correlationId: null };
    await log.append(archiveEvents, target, [{ ...event, at: log.clock.now(), actor }], COMMAND_DEADLINE_MS);
    await this.catchUp();
  }

  /** What the log itself says of a segment. Whatever is removed is decided on this, and never on the directory's row. */
  async recordOf({ number }: ListedSegment): Promise<Segment & SegmentContents> {
    const stored = await this.log.storedAt({ stream: ARCHIVE_STREAM, revision: number });
    const event = await this.open(stored);
    if (event.type !== "SegmentArchived" || !event.content) throw new CorruptLogError(stored, "it names no segment");
    return { ...event.data, ...event.content };
  }

  /** The position at which the log itself says that the segment was disposed of. */
  async confirmDisposal({ segment, disposedBy }: ListedSegment): Promise<Position> {
    const stored = await this.log.storedAt({ stream: ARCHIVE_STREAM, revision: disposedBy ?? 0 });
    const { type, data } = await this.open(stored);
    if (type === "SegmentDisposed" && data.segment === segment) return stored.position;
    throw new Error(`The directory says that segment ${segment} was disposed of, and the log does not.`);
  }

  /** The segments that hold events of this log. A damaged event is passed over, since verification reports it. */
  async segments(): Promise<Segment[]> {
    const segments = new Map<string, Segment>();
    for await (const page of this.log.storedPages(ARCHIVE_STREAM)) {
      for (const stored of page) {
        const event = await this.log.unlessDamaged(async () => this.log.peek(archiveEvents, this.authored(stored)));
        if (event?.type === "SegmentDisposed") segments.delete(event.data.segment);
        else if (event?.data.logId === this.log.id) segments.set(event.data.segment, event.data);
      }
    }
    return [...segments.values()];
  }

  async disposalOf(stream: string): Promise<StoredEvent | undefined> {
    const listed = (await this.directory.disposalsOf([stream])).get(stream);
    const stored = listed && (await this.log.find(ARCHIVE_STREAM, listed.revision));
    const event = stored && (await this.log.unlessDamaged(() => this.open(stored)));
    return event?.type === "SegmentDisposed" && event.content?.streams.includes(stream) ? stored : undefined;
  }

  /** A damaged event costs its own segment, and no other. */
  private async changeBy(stored: StoredEvent, follows: number): Promise<DirectoryChange> {
    const place = { follows, revision: stored.revision, position: stored.position };
    const event = await this.log.unlessDamaged(() => this.open(stored));
    if (!event?.content) return place;
    return event.type === "SegmentArchived"
      ? { ...place, archived: { ...event.data, ...event.content } }
      : { ...place, disposed: { segment: event.data.segment, streams: event.content.streams } };
  }

  private async open(stored: StoredEvent) {
    return this.log.open(archiveEvents, this.authored(stored));
  }

  /** These events make Perdure delete others, so one that a stranger has added must count for nothing. */
  private authored(stored: StoredEvent): StoredEvent {
    if (stored.mac === authenticator(this.log.keyring.deployment)(stored.hash)) return stored;
    throw new CorruptLogError(stored, "its MAC is wrong, so the event was not written with this deployment's keys");
  }
}
