import { CorruptLogError, decodeHeader } from "../../domain/log/envelope.ts";
import { ownerRefOf } from "../../domain/log/owner.ts";
import { taskIdOf } from "../../domain/log/streams.ts";
import { tenantOfRef } from "../../domain/log/tenant.ts";
import { type Damage, damageOf, linkCheck } from "../../runtime/log/damage.ts";
import type { Position, StoredEvent } from "../../runtime/log/event-store.ts";
import type { Feed } from "../../runtime/log/feed.ts";
import type { Log } from "../../runtime/log/log.ts";
import { isFullPage } from "../../runtime/log/pages.ts";
import { ChangeFolder, type TaskChange } from "../../runtime/task/changes.ts";
import type { TaskRepository } from "../../runtime/task/repository.ts";
import type { DamagedStreams } from "./damage.ts";

const BATCH_EVENTS = 1000;
const CACHED_TASKS = 20_000;

/** Events of the log, with the tasks as each event left them. */
export interface Events {
  changes: TaskChange[];
  others: StoredEvent[];
}

/** A stretch of the log without its damaged streams. It ends at `to`, which an empty one lacks. */
export interface Batch extends Events {
  to: Position | undefined;
  /** How many events it spans, also those that are left out. */
  length: number;
  isLast: boolean;
  /** Whether the tables may still have rows of a damaged stream. */
  unsettled: boolean;
}

export function eventsWhere({ changes, others }: Events, keep: (stored: StoredEvent) => boolean): Events {
  return { changes: changes.filter(({ stored }) => keep(stored)), others: others.filter(keep) };
}

/** Reads and folds the log for one set of tables, and sets aside each stream that cannot be folded. */
export class BatchReader {
  private readonly folder: ChangeFolder;
  private readonly checkLink: (stored: StoredEvent) => Promise<void>;

  constructor(
    private readonly source: { log: Log; tasks: TaskRepository; feed?: Feed },
    private readonly damaged: DamagedStreams,
  ) {
    this.folder = new ChangeFolder(source.log, source.tasks, CACHED_TASKS);
    this.checkLink = linkCheck(source.log);
  }

  async read(from: Position | undefined, upTo?: Position): Promise<Batch> {
    const { log, feed } = this.source;
    const read = from === undefined ? [] : await (feed ?? log).readAll(from, BATCH_EVENTS);
    const events = upTo === undefined ? read : read.filter(({ position }) => position <= upTo);
    const [known] = await Promise.all([this.damaged.names(), readKeys(log, events)]);
    const aside = new Set(known.map(({ stream }) => stream));
    const folded: Events = { changes: [], others: [] };
    const found: Damage[] = [];
    for (const stored of events) {
      if (aside.has(stored.stream)) continue;
      try {
        await this.fold(stored, folded);
      } catch (error) {
        if (!(error instanceof CorruptLogError)) throw error;
        for (const damage of damageOf(error, stored.stream)) {
          aside.add(damage.stream);
          found.push(await withSubject(damage, folded, this.source.log));
        }
      }
    }
    await this.damaged.add(found);
    return {
      ...(found.length === 0 ? folded : eventsWhere(folded, ({ stream }) => !aside.has(stream))),
      to: events.at(-1)?.position,
      length: events.length,
      isLast: !isFullPage(events, BATCH_EVENTS),
      unsettled: found.length > 0 || known.some(({ settled }) => !settled),
    };
  }

  private async fold(stored: StoredEvent, { changes, others }: Events): Promise<void> {
    const change = await this.folder.fold(stored);
    if (change) {
      changes.push(change);
      checkUsage(change);
    } else {
      await this.checkLink(stored);
      others.push(stored);
    }
  }
}

/** Brings the tasks' keys into the cache together, where the fold would wait for each in turn. The fold meets any failure. */
async function readKeys(log: Log, events: readonly StoredEvent[]): Promise<void> {
  const withContent = events.filter(({ stream, content }) => content !== null && taskIdOf(stream) !== undefined);
  const oneOfEach = new Map(withContent.map((stored) => [stored.stream, stored])).values();
  await Promise.allSettled(
    [...oneOfEach].map(async (stored) => log.protectionOf(decodeHeader(stored).keyId, stored.stream)),
  );
}

/** A stream that is set aside in its first batch has no row that names its owner. */
export async function withSubject(damage: Damage, { changes }: Events, log: Log): Promise<Damage> {
  const task = changes.find(({ stored }) => stored.stream === damage.stream)?.task;
  if (task) return { ...damage, subjectRefs: [ownerRefOf(task) ?? []].flat() };
  const ref = await log.whose(damage.stream);
  return ref && tenantOfRef(ref) ? { ...damage, subjectRefs: [ref] } : damage;
}

/** Refuses an absurd usage before any table sums it: it would trip every cap, and could not be subtracted again. */
function checkUsage({ event }: TaskChange): void {
  if (!("usage" in event.data) || !event.data.usage) return;
  const counts = Object.values(event.data.usage).filter((value) => typeof value === "number");
  if (counts.some((count) => Math.abs(count) > Number.MAX_SAFE_INTEGER))
    throw new CorruptLogError(event, "the usage that it reports is too large to be true");
}
