import { taskStream } from "../../domain/log/streams.ts";
import { type Call, type CallSummary, canStillChange, evolveCalls } from "../../domain/task/calls.ts";
import { type Checkpoint, checkpointAt } from "../../domain/task/checkpoints.ts";
import type { TaskEvent } from "../../domain/task/events.ts";
import type { TaskKind } from "../../domain/task/fork.ts";
import type { StoredEvent } from "../log/event-store.ts";
import type { Log } from "../log/log.ts";

export interface TaskCall extends CallSummary {
  taskId: string;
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

  /** `markedAt` is the revision of the event that marks the checkpoint. */
  async checkpoints(
    task: TaskAtRevision,
    afterMark: number,
    limit: number,
  ): Promise<(Checkpoint & { markedAt: number })[]> {
    const checkpoints = [];
    for await (const { event, calls } of this.scan(task, 0)) {
      const checkpoint =
        event.revision > afterMark ? checkpointAt(event, calls, this.log.traitsOf(event.type)) : undefined;
      if (checkpoint) checkpoints.push({ ...checkpoint, markedAt: event.revision });
      if (checkpoints.length === limit) break;
    }
    return checkpoints;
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

  private async *scan(task: TaskAtRevision, from: number) {
    let calls: readonly Call[] = [];
    for await (const page of this.log.pages(taskStream(task.id), from, task.revision)) {
      for (const stored of page) {
        const event = this.log.peekTaskEvent(stored);
        calls = evolveCalls(calls, event);
        yield { event, calls };
      }
    }
  }
}
