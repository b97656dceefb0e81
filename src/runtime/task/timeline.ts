import type { Instant } from "../../domain/core/time.ts";
import { taskStream } from "../../domain/log/streams.ts";
import { type Call, type CallSummary, canStillChange, evolveCalls } from "../../domain/task/calls.ts";
import { type Checkpoint, checkpointAt } from "../../domain/task/checkpoints.ts";
import type { TaskEvent } from "../../domain/task/events.ts";
import type { TaskKind } from "../../domain/task/fork.ts";
import type { StoredEvent } from "../log/event-store.ts";
import type { Log } from "../log/log.ts";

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

  /** The task's events beyond a revision, in either direction, without their content. */
  async *walk(task: TaskAtRevision, { beyond, backward }: Omit<Range, "limit">): AsyncGenerator<TaskEvent> {
    if (!backward) return yield* this.between(task, (beyond ?? -1) + 1, task.revision);
    for (let upTo = Math.min(task.revision, (beyond ?? Infinity) - 1); upTo >= 0; upTo -= BACKWARD_EVENTS) {
      const piece: TaskEvent[] = [];
      for await (const event of this.between(task, Math.max(0, upTo - BACKWARD_EVENTS + 1), upTo)) piece.push(event);
      yield* piece.reverse();
    }
  }

  /** The wanted events of a range. It reads no further than they reach. */
  async select<Wanted extends TaskEvent>(
    task: TaskAtRevision,
    range: Range,
    isWanted: (event: TaskEvent) => event is Wanted,
  ): Promise<Wanted[]> {
    const found: Wanted[] = [];
    for await (const event of this.walk(task, range)) {
      if (found.length >= range.limit) break;
      if (isWanted(event)) found.push(event);
    }
    return found;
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

  async checkpoints(task: TaskAtRevision, { beyond, limit, backward }: Range): Promise<MarkedCheckpoint[]> {
    const checkpoints: MarkedCheckpoint[] = [];
    for await (const { event, calls } of this.scan(task, 0)) {
      if (backward ? event.revision === beyond : checkpoints.length === limit) break;
      const isInRange = backward || event.revision > (beyond ?? -1);
      const checkpoint = isInRange && checkpointAt(event, calls, this.log.traitsOf(event.type));
      if (checkpoint) checkpoints.push({ ...checkpoint, markedAt: event.revision });
    }
    return backward ? checkpoints.reverse().slice(0, limit) : checkpoints;
  }

  async calls(
    task: TaskAtRevision,
    after: { requestRevision: number; index: number },
    limit: number,
  ): Promise<TaskCall[]> {
    const isAfter = (call: Call) => call.requestRevision > after.requestRevision || call.index > after.index;
    return this.collectCalls(task, after.requestRevision, isAfter, limit);
  }

  async call(task: TaskAtRevision, id: string): Promise<TaskCall | undefined> {
    return (await this.collectCalls(task, 0, (call) => call.id === id, 1))[0];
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
