import { LRUCache } from "lru-cache";
import type { Instant } from "../../domain/core/time.ts";
import { taskStream } from "../../domain/log/streams.ts";
import {
  type Call,
  type CallSummary,
  canStillChange,
  evolveCalls,
  isCallEvent,
  requestsCalls,
} from "../../domain/task/calls.ts";
import { type Checkpoint, checkpointAt } from "../../domain/task/checkpoints.ts";
import type { TaskEvent } from "../../domain/task/events.ts";
import type { TaskKind } from "../../domain/task/fork.ts";
import { upTo } from "../core/cache-size.ts";
import { firstOf, kept, tapped } from "../core/iterables.ts";
import type { StoredEvent } from "../log/event-store.ts";
import type { Log } from "../log/log.ts";
import { PAGE_EVENTS } from "../log/pages.ts";
import { Gaps, type Stretch } from "./gaps.ts";

export interface TaskCall extends CallSummary {
  taskId: string;
  /** Set in lists across tasks. */
  tenantRef?: string | null;
  /** The kind of its task, where that is known. */
  kind?: TaskKind;
  /** The id, in its task, of the undo that took its effect back. */
  undoneBy?: string | null;
}

/** A task as of one revision. */
export interface TaskAtRevision {
  id: string;
  revision: number;
}

/** `markedAt` is the revision of the event that marks the checkpoint. */
type MarkedCheckpoint = Checkpoint & { markedAt: number };

/** A part of a list in one task: up to `limit` items beyond a revision, or from the end that the list is read from. */
export interface Range {
  beyond: number | null;
  limit: number;
  backward: boolean;
}

export const WHOLE: Range = { beyond: null, limit: Infinity, backward: false };

/** Stores read only forward, so a stream is read backward in pieces of this many events. */
const BACKWARD_EVENTS = 128;
/** How many events are read at first to learn which step a revision is in. */
const PROBE_EVENTS = 16;

const newGaps = () => new LRUCache<string, Gaps>(upTo(5000));

/** The lists of one task, read from its stream. Each gives up to `limit` items after the one named. */
export class Timeline {
  constructor(private readonly log: Log) {}

  async events(task: TaskAtRevision, afterRevision: number, limit: number): Promise<StoredEvent[]> {
    const events: StoredEvent[] = [];
    const upTo = Math.min(task.revision, afterRevision + limit);
    for await (const page of this.log.pages(taskStream(task.id), afterRevision + 1, upTo)) events.push(...page);
    return events;
  }

  /** The task's events of these types, without their content. */
  async *ofTypes(task: TaskAtRevision, types: readonly TaskEvent["type"][], from = 0): AsyncGenerator<TaskEvent> {
    for await (const page of this.log.pages(taskStream(task.id), from, task.revision)) {
      for (const stored of page) if (types.some((type) => type === stored.type)) yield this.log.peekTaskEvent(stored);
    }
  }

  /**
   * The wanted events beyond a revision, in either direction, without their content. `list` names what is wanted, so
   * that a later page passes over the stretches in which this one found nothing.
   */
  walk<Wanted extends TaskEvent>(
    task: TaskAtRevision,
    range: Omit<Range, "limit">,
    list: string,
    isWanted: (event: TaskEvent) => event is Wanted,
  ): AsyncGenerator<Wanted> {
    return this.search(task, range, list, (events) => kept(events, isWanted));
  }

  /** The wanted events of a range. It reads no further than they reach. */
  select<Wanted extends TaskEvent>(
    task: TaskAtRevision,
    range: Range,
    list: string,
    isWanted: (event: TaskEvent) => event is Wanted,
  ): Promise<Wanted[]> {
    return firstOf(this.walk(task, range, list, isWanted), range.limit);
  }

  private async *search<Item>(
    task: TaskAtRevision,
    { beyond, backward }: Omit<Range, "limit">,
    list: string,
    itemsIn: (events: AsyncIterable<TaskEvent>, from: number) => AsyncIterable<Item>,
  ): AsyncGenerator<Item> {
    const [known, key] = [this.log.shared.cache(newGaps), `${list} of ${task.id}`];
    const gaps = known.get(key) ?? new Gaps();
    const size = backward ? BACKWARD_EVENTS : PAGE_EVENTS;
    const rest = backward
      ? { from: 0, upTo: Math.min(task.revision, (beyond ?? Infinity) - 1) }
      : { from: (beyond ?? -1) + 1, upTo: task.revision };
    for (const piece of gaps.piecesOf(rest, size, backward)) {
      let [read, found] = [0, 0];
      const events = tapped(this.between(task, piece.from, piece.upTo), () => read++);
      const items = itemsIn(events, piece.from);
      for await (const item of backward ? (await firstOf(items, Infinity)).reverse() : items) {
        found++;
        yield item;
      }
      // Only what was read is known to be empty: a task in a worker's hands may be ahead of the log.
      if (found > 0 || read < size) continue;
      gaps.add(piece);
      known.set(key, gaps);
    }
  }

  /** The task's last revision at that time, or -1 if it had none. */
  async revisionAt({ id, revision }: TaskAtRevision, time: Instant): Promise<number> {
    let [low, high] = [-1, revision];
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      if ((await this.timeOf(id, middle)) <= time) low = middle;
      else high = middle - 1;
    }
    return low;
  }

  async timeOf(taskId: string, revision: number): Promise<Instant> {
    return this.log.peekTaskEvent(await this.log.requireOfTask(taskId, revision)).at;
  }

  checkpoints(task: TaskAtRevision, range: Range): Promise<MarkedCheckpoint[]> {
    const found = this.search(task, range, "checkpoints", (events, from) => this.checkpointsIn(task, events, from));
    return firstOf(found, range.limit);
  }

  private async *checkpointsIn(
    task: TaskAtRevision,
    piece: AsyncIterable<TaskEvent>,
    from: number,
  ): AsyncGenerator<MarkedCheckpoint> {
    const events = await firstOf(piece, Infinity);
    // What an event marks depends on its call, which may have been asked for before the piece.
    const asked = new Set(events.flatMap((event) => (requestsCalls(event) ? event.data.step : [])));
    const steps = events.flatMap((event) =>
      isCallEvent(event) && !isUndoId(event.data.call) ? stepOf(event.data.call) : [],
    );
    const earliest = Math.min(...steps.filter((step) => !asked.has(step)));
    const start = earliest === Infinity ? from : await this.justBefore(task, earliest, from);
    let calls: readonly Call[] = [];
    for await (const earlier of this.scan({ id: task.id, revision: from - 1 }, start)) calls = earlier.calls;
    for (const event of events) {
      calls = evolveCalls(calls, event);
      const checkpoint = checkpointAt(event, calls, this.log.traitsOf(event.type));
      if (checkpoint) yield { ...checkpoint, markedAt: event.revision };
    }
  }

  /** All the calls that were asked for from a revision on. */
  calls(task: TaskAtRevision, from: number): Promise<TaskCall[]> {
    return this.collectCalls(task, from, () => true, Infinity);
  }

  async call(task: TaskAtRevision, id: string): Promise<TaskCall | undefined> {
    const from = await this.justBefore(task, stepOf(id), task.revision);
    return (await this.collectCalls(task, from, (call) => call.id === id, 1))[0];
  }

  /**
   * A revision shortly before the step's calls were asked for. The numbers of steps never fall in a stream, so it is
   * found in strides that grow back from `upTo`, and then by halving.
   */
  private async justBefore(task: TaskAtRevision, step: number, upTo: number): Promise<number> {
    let [low, high] = [0, upTo];
    for (let stride = 2 * PROBE_EVENTS; high - low > BACKWARD_EVENTS; stride *= 2) {
      const probe = Math.max(high - stride, Math.floor((low + high) / 2));
      if ((await this.firstStepIn(task, { from: probe, upTo: high })) < step) low = probe;
      else high = probe;
    }
    return low;
  }

  private async firstStepIn(task: TaskAtRevision, { from, upTo }: Stretch): Promise<number> {
    for (let size = PROBE_EVENTS; from <= upTo; from += size, size *= 2)
      for await (const { data } of this.between(task, from, Math.min(upTo, from + size - 1)))
        if ("step" in data && typeof data.step === "number") return data.step;
    return Infinity;
  }

  private async collectCalls(task: TaskAtRevision, from: number, wanted: (call: Call) => boolean, limit: number) {
    const found = new Map<string, Call>();
    for await (const { calls } of this.scan(task, from)) {
      for (const call of calls) {
        if (found.has(call.id) || (found.size < limit && wanted(call))) found.set(call.id, call);
      }
      if (found.size === limit && !calls.some((call) => found.has(call.id) && canStillChange(call))) break;
    }
    return [...found.values()].map((call) => ({ ...call, taskId: task.id }));
  }

  /** Each event from a revision on, with the state of the calls that were asked for since. */
  async *scan(task: TaskAtRevision, from: number) {
    let calls: readonly Call[] = [];
    for await (const event of this.between(task, from, task.revision)) {
      calls = evolveCalls(calls, event);
      yield { event, calls };
    }
  }

  private async *between({ id }: TaskAtRevision, from: number, upTo: number): AsyncGenerator<TaskEvent> {
    for await (const page of this.log.pages(taskStream(id), from, upTo)) {
      for (const stored of page) yield this.log.peekTaskEvent(stored);
    }
  }
}

const stepOf = (callId: string): number => Number.parseInt(callId, 10);
const isUndoId = (callId: string): boolean => callId.includes("undo");
