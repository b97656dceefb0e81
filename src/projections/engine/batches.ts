import { CorruptLogError } from "../../domain/log/envelope.ts";
import { ownerRefOf } from "../../domain/log/owner.ts";
import { taskIdOf } from "../../domain/log/streams.ts";
import { tenantOfRef } from "../../domain/log/tenant.ts";
import { pause } from "../../runtime/core/notifier.ts";
import { type Damage, damageOf, linkCheck } from "../../runtime/log/damage.ts";
import type { Position, StoredEvent } from "../../runtime/log/event-store.ts";
import { START } from "../../runtime/log/event-store.ts";
import type { Feed } from "../../runtime/log/feed.ts";
import type { Log } from "../../runtime/log/log.ts";
import { isFullPage } from "../../runtime/log/pages.ts";
import type { Partition, Selection } from "../../runtime/log/selection.ts";
import { isInPartition, isPlaceholder, UNSPLIT } from "../../runtime/log/selection.ts";
import { ChangeFolder, type TaskChange } from "../../runtime/task/changes.ts";
import type { TaskRepository } from "../../runtime/task/repository.ts";
import { type ArchiveChange, archiveChangeOf, changesArchive } from "./archive-changes.ts";
import type { DamagedStreams, SetAside } from "./damage.ts";
import { endsSlice } from "./projection.ts";

const BATCH_EVENTS = 5000;
const CACHED_TASKS = 20_000;
/** How long a reader trusts that no stream is set aside, unless it is told. Rows that it writes meanwhile are dropped later. */
const UNDAMAGED_MS = 1000;

/** Events of the log, with the tasks as each event left them. */
export interface Events {
  changes: TaskChange[];
  others: StoredEvent[];
  /** The destructions of keys, in whichever partition. */
  erasures: StoredEvent[];
}

/** A stretch of the log without its damaged streams. It follows `from` and ends at `to`, which an empty one lacks. */
export interface Batch extends Events {
  from: Position | undefined;
  to: Position | undefined;
  /** How many events it spans, also those that are left out. */
  length: number;
  isLast: boolean;
  /** The damaged streams of this partition. */
  aside: SetAside[];
  archiveChanges: ArchiveChange[];
}

export function eventsWhere({ changes, others, erasures }: Events, keep: (stored: StoredEvent) => boolean): Events {
  return {
    changes: changes.filter(({ stored }) => keep(stored)),
    others: others.filter(keep),
    erasures: erasures.filter(keep),
  };
}

const ERASURE = "SubjectKeyDestroyed";

/** What the projections of one partition read. */
export function selectionOf(log: Log, partition: Partition): Selection | undefined {
  if (partition.count === 1) return undefined;
  return { partition, types: [ERASURE, ...Object.keys(log.domain.events).filter((type) => changesArchive(log, type))] };
}

/** Reads and folds one partition of the log for one set of tables, and sets aside each stream that cannot be folded. */
export class BatchReader {
  private readonly folder: ChangeFolder;
  private readonly checkLink: (stored: StoredEvent) => Promise<void>;
  private readonly selection: Selection | undefined;
  private undamagedUntil = -Infinity;

  /** A feed must have the partition's selection. */
  constructor(
    private readonly source: { log: Log; tasks: TaskRepository; feed?: Feed },
    private readonly damaged: DamagedStreams,
    private readonly partition = UNSPLIT,
  ) {
    this.folder = new ChangeFolder(source.log, source.tasks, CACHED_TASKS);
    this.checkLink = linkCheck(source.log);
    this.selection = selectionOf(source.log, partition);
  }

  /** Tells the reader that a stream has been set aside. */
  noteDamage(): void {
    this.undamagedUntil = -Infinity;
  }

  async read(from: Position | undefined, upTo?: Position): Promise<Batch> {
    const { log, feed } = this.source;
    const page = from === undefined ? [] : await (feed ?? log).readAll(from, BATCH_EVENTS, this.selection);
    const isPast = upTo !== undefined && (page.at(-1)?.position ?? START) > upTo;
    let spanned = isPast ? page.filter(({ position }) => position <= upTo) : page;
    const isOwn = (stored: StoredEvent) => !isPlaceholder(stored) && isInPartition(stored.stream, this.partition);
    const [known] = await Promise.all([this.setAside(), readKeys(log, spanned.filter(isOwn))]);
    const aside = new Set(known.map(({ stream }) => stream));
    const folded: Events = { changes: [], others: [], erasures: [] };
    const found: Damage[] = [];
    const archiveChanges: ArchiveChange[] = [];
    const disposed = new Set<string>();
    let isCut = false;
    for (const [index, stored] of spanned.entries()) {
      if (isCut) {
        spanned = spanned.slice(0, index);
        break;
      }
      if (changesArchive(log, stored.type)) {
        const change = await archiveChangeOf(log, stored, spanned[index - 1]?.position ?? START);
        if (change) archiveChanges.push(change);
        if (change && !change.archived) {
          const own = change.streams.filter((stream) => isInPartition(stream, this.partition));
          await this.damaged.forget(own);
          for (const stream of own) if (aside.has(stream)) disposed.add(stream);
          // The name of a damaged stream may be used again, so the batch in which it is set aside ends here.
          isCut = disposed.size > 0;
        }
      }
      if (!isOwn(stored) || aside.has(stored.stream)) continue;
      if (endsSlice(index, stored)) await pause(log.clock, 1);
      try {
        const folding = this.folder.fold(stored);
        const change = folding instanceof Promise ? await folding : folding;
        if (change) {
          folded.changes.push(change);
          checkUsage(change);
        } else {
          await this.checkLink(stored);
          folded.others.push(stored);
        }
      } catch (error) {
        if (!(error instanceof CorruptLogError)) throw error;
        for (const damage of damageOf(error, stored.stream)) {
          aside.add(damage.stream);
          found.push(await withSubject(damage, folded.changes, log));
        }
      }
    }
    const remains = ({ stream }: { stream: string }) => !disposed.has(stream);
    await this.damaged.add(found.filter(remains));
    if (found.length > 0) this.noteDamage();
    return {
      ...(found.length === 0 ? folded : eventsWhere(folded, ({ stream }) => !aside.has(stream))),
      erasures: spanned.filter(({ type }) => type === ERASURE),
      from,
      to: isPast && !isCut ? upTo : spanned.at(-1)?.position,
      length: spanned.length,
      isLast: !isCut && !isFullPage(page, BATCH_EVENTS),
      aside: [...known, ...found.map(({ stream }) => ({ stream, settledIn: [] }))].filter(
        (each) => remains(each) && isInPartition(each.stream, this.partition),
      ),
      archiveChanges,
    };
  }

  private async setAside(): Promise<SetAside[]> {
    const now = this.source.log.clock.elapsedMs();
    if (now < this.undamagedUntil) return [];
    // Set first, so that a notice which comes during the query stands.
    this.undamagedUntil = now + UNDAMAGED_MS;
    const known = await this.damaged.names().catch((error) => {
      this.noteDamage();
      throw error;
    });
    if (known.length > 0) this.noteDamage();
    return known;
  }
}

/** Brings the keys that folding needs into the cache together, where the fold would wait for each in turn. */
function readKeys(log: Log, events: readonly StoredEvent[]): Promise<unknown> {
  const isOpened = ({ stream, type, content, source, folded }: StoredEvent) => {
    if (content === null || source?.state || folded || taskIdOf(stream) === undefined) return false;
    const { quotedInState, quotedInStateIf } = log.traitsOf(type);
    return quotedInState || quotedInStateIf;
  };
  return log.opener(events.filter(isOpened));
}

/** A stream that is set aside may have no row yet that names its owner. Other streams than a task's can have several. */
export async function withSubject(damage: Damage, changes: readonly TaskChange[], log: Log): Promise<Damage> {
  const task = changes.find(({ stored }) => stored.stream === damage.stream)?.task;
  if (task) return { ...damage, subjectRefs: [ownerRefOf(task) ?? []].flat() };
  const ref = await log.whose(damage.stream);
  return ref && (tenantOfRef(ref) || taskIdOf(damage.stream)) ? { ...damage, subjectRefs: [ref] } : damage;
}

/** Refuses an absurd usage before any table sums it: it would trip every cap, and could not be subtracted again. */
function checkUsage({ event }: TaskChange): void {
  const { usage } = event.data as { usage?: object | null };
  if (
    usage &&
    Object.values(usage).some((value) => typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER)
  )
    throw new CorruptLogError(event, "the usage that it reports is too large to be true");
}
