import { workerActor } from "../../domain/core/actor.ts";
import type { EventRef, StreamHead } from "../../domain/log/envelope.ts";
import { ownerRefOf } from "../../domain/log/owner.ts";
import { isName, taskStream } from "../../domain/log/streams.ts";
import type { TaskEvent } from "../../domain/task/events.ts";
import { kindOf } from "../../domain/task/fork.ts";
import { endsTask } from "../../domain/task/lifecycle.ts";
import { baseOf, rootOf, type Task } from "../../domain/task/task.ts";
import type { Bus } from "../cluster/ports.ts";
import { KeyedLock } from "../core/keyed-lock.ts";
import { type Deadline, retryWhileUnavailable } from "../core/retry.ts";
import type { Log } from "../log/log.ts";
import { isFullPage, PAGE_EVENTS } from "../log/pages.ts";
import { covers } from "../log/scope.ts";
import { FoldCache } from "./fold-cache.ts";
import { advance, type Folded, forFolding } from "./folding.ts";
import { announceInterruption } from "./interruptions.ts";
import { MARK_EVERY_EVENTS, PastFolds } from "./past-folds.ts";
import { type SnapshotStore, snapshotOf } from "./snapshots.ts";

/** Events that have been decided, and the task as they leave it. */
export interface Change {
  task: Task;
  events: (TaskEvent & { cause?: string })[];
  /** The task after each event, if that is at hand. */
  states?: readonly Task[];
}

export interface SaveHooks {
  /** Called for what this process stores, so across processes it sees each event at most once. */
  onSaved?(change: Change): void;
  bus?: Bus;
  snapshots?: SnapshotStore;
}

/** The event that these follow, if it may be in the archive: one of a new fork's parent, or the last of an ended task. */
function oldEventBefore({ task, events }: Change, head: StreamHead | null): EventRef | undefined {
  if (!head) return undefined;
  if (task.fork?.parent?.revision === head.revision) return { stream: taskStream(task.fork.parent.id), revision: 0 };
  const hadEnded = task.imported || (task.lifecycle.ending !== null && !events.some(endsTask));
  return hadEnded ? { stream: taskStream(task.id), revision: head.revision - (baseOf(task) ?? 0) } : undefined;
}

const newRecent = () => new FoldCache(10_000);
const newLocks = () => ({ writing: new KeyedLock(), past: new KeyedLock() });

/** Loads and saves the tasks in its log's scope. The latest state of each is cached, so a load reads only what is new. */
export class TaskRepository {
  private readonly recent: FoldCache;
  private readonly past: PastFolds;
  private readonly locks: ReturnType<typeof newLocks>;

  readonly snapshots: SnapshotStore | undefined;

  constructor(
    readonly log: Log,
    private readonly hooks: SaveHooks = {},
  ) {
    this.snapshots = hooks.snapshots;
    this.recent = log.shared.cache(newRecent);
    this.locks = log.shared.get(newLocks);
    this.past = new PastFolds(log);
  }

  /** The task at that revision, or at its last if that is lower. `fromStart` uses neither cache nor snapshot. */
  async load(id: string, upTo = Infinity, fromStart = false): Promise<Folded | undefined> {
    const folded = await this.loadOfAnyAgent(id, upTo, fromStart);
    return folded && this.shows(folded.task) ? folded : undefined;
  }

  /** Folds in the next event for a follower. An erasure folds the task anew, since its state quotes the erased text. */
  async advance(id: string, folded: Folded | undefined, event: Parameters<typeof advance>[2]): Promise<Folded> {
    const next = advance(this.log, folded, event);
    return (event.type === "TaskErased" && (await this.load(id, event.revision, true))) || next;
  }

  /** An end user sees no task of another agent than theirs, and no dry run or other internal work. */
  shows(task: Task): boolean {
    const user = this.log.scope?.user;
    return !user || (user.agents.includes(task.agent) && kindOf(task) === "REAL");
  }

  /** Like `load`. An end user may be asked to confirm a call in a task that they do not see, such as a child of theirs. */
  async loadOfAnyAgent(id: string, upTo = Infinity, fromStart = false): Promise<Folded | undefined> {
    if (!isName(id)) return undefined;
    const recent = this.recent.get(id);
    if (recent && !(await covers(this.log.scope, ownerRefOf(recent.task)))) return undefined;
    const from = !fromStart && recent && recent.head.revision <= upTo ? recent : undefined;
    const isLongPast = !from && !fromStart && upTo >= MARK_EVERY_EVENTS && upTo < Infinity;
    if (isLongPast && !(await this.log.has(taskStream(id)))) return undefined;
    return this.log.reading(taskStream(id), () =>
      isLongPast
        ? this.locks.past.run(id, async () => this.catchUp(id, await this.past.nearest(id, upTo), upTo))
        : this.catchUp(id, from, upTo, fromStart),
    );
  }

  private async catchUp(
    id: string,
    from: Folded | undefined,
    upTo: number,
    fromStart = false,
  ): Promise<Folded | undefined> {
    let folded = from;
    for await (const page of this.log.pages(taskStream(id), (from?.head.revision ?? -1) + 1, upTo)) {
      if (!fromStart && (from || this.recent.get(id)) && page.some(({ type }) => type === "TaskErased"))
        return this.catchUp(id, undefined, upTo, true);
      // Only a task that fills its first page is worth a query for its snapshot.
      const snapshot =
        !folded && !fromStart && isFullPage(page, PAGE_EVENTS)
          ? await snapshotOf(this.snapshots, this.log, id)
          : undefined;
      if (snapshot && snapshot.head.revision <= upTo)
        return this.catchUp(id, { task: snapshot.task, head: snapshot.head }, upTo);
      for (const stored of page) {
        folded = advance(this.log, folded, await forFolding(this.log, stored));
        if (upTo < Infinity && !fromStart) this.past.offer(id, folded);
      }
    }
    if (folded) this.remember(folded);
    // At a revision that a fork inherits, the state still has its parent's id.
    return folded && folded.task.id !== id ? { ...folded, task: { ...folded.task, id } } : folded;
  }

  /**
   * Runs this process's writers of one task one at a time. Correctness rests on the expected revision alone; this only
   * keeps a fast worker from beating a person's command to every append.
   */
  exclusively<T>(id: string, work: () => Promise<T>): Promise<T> {
    return this.locks.writing.run(id, work);
  }

  /** Throws `WrongRevisionError` when the stream has moved past `head`. Gives the head after each event. */
  async save(head: StreamHead | null, { task, events, states }: Change, deadline: Deadline): Promise<StreamHead[]> {
    // A state that was held across an erasure still quotes the text, so nobody else may have it.
    const isShared = !task.lifecycle.erased;
    const target = {
      stream: taskStream(task.id),
      head,
      ownerRef: ownerRefOf(task),
      correlationId: rootOf(task),
      base: baseOf(task),
      states: isShared ? states : undefined,
    };
    const old = oldEventBefore({ task, events }, head);
    if (old) await retryWhileUnavailable(this.log.clock, deadline, () => this.log.buildOn(old));
    const isInterruption = head !== null && this.mayInterrupt(task.id, head, events);
    const heads = await this.log.append(this.log.domain.taskEvents, target, events, deadline);
    const last = heads.at(-1);
    if (last && isShared) this.remember({ task, head: last });
    this.hooks.onSaved?.({ task, events });
    if (isInterruption && this.hooks.bus) announceInterruption(this.hooks.bus, task);
    return heads;
  }

  /** Whether a worker other than the events' author may hold the task. */
  private mayInterrupt(id: string, head: StreamHead, [first]: Change["events"]): boolean {
    const before = this.recent.get(id);
    if (before?.head.hash !== head.hash) return true;
    const { worker } = before.task.claim;
    return worker !== null && first?.actor.id !== workerActor(worker).id;
  }

  private remember(folded: Folded): void {
    const { id } = folded.task;
    if ((this.recent.get(id)?.head.revision ?? -1) < folded.head.revision) this.recent.set(folded);
  }
}
