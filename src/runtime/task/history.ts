import type { StreamHead } from "../../domain/log/envelope.ts";
import { taskStream } from "../../domain/log/streams.ts";
import type { EventAt } from "../../domain/task/call-payloads.ts";
import type { TaskEvent } from "../../domain/task/events.ts";
import type { Task } from "../../domain/task/task.ts";
import type { Log } from "../log/log.ts";
import { advance, type Folded, type LoggedTaskEvent, noSuchTask } from "./folding.ts";
import type { Change } from "./repository.ts";
import { SNAPSHOT_EVERY_EVENTS, type TaskSnapshot } from "./snapshots.ts";

export interface HistoryState {
  events: TaskEvent[];
}

/** A task with what running it needs beyond its state: the recent events, whose payloads the state points at. */
export class History {
  protected readonly events = new Map<number, TaskEvent>();
  private folded: Folded | undefined;

  constructor(
    readonly log: Log,
    protected readonly taskId: string,
  ) {}

  get task(): Task {
    return this.current().task;
  }

  get head(): StreamHead {
    return this.current().head;
  }

  /** How many events may lie between two snapshots. */
  get snapshotEveryEvents(): number {
    return SNAPSHOT_EVERY_EVENTS;
  }

  readonly eventAt: EventAt = (revision) => this.events.get(revision);

  /** Reads what is new in the stream. `before` sees each event while the history is still as it was. */
  async catchUp(upTo = Infinity, before?: (event: LoggedTaskEvent) => void): Promise<void> {
    for await (const page of this.log.pages(taskStream(this.taskId), (this.folded?.head.revision ?? -1) + 1, upTo)) {
      for (const stored of page) {
        const event = await this.log.openTaskEvent(stored);
        before?.(event);
        const folded = advance(this.log, this.folded, event);
        await this.prepareFor(event);
        this.folded = folded;
        this.keep(event);
      }
    }
  }

  /** Takes in what this process has just appended, without reading it back. */
  record({ task, events }: Change, head: StreamHead): void {
    this.folded = { task, head };
    for (const event of events) this.keep(event);
  }

  /** Once the task has ended, only its state is of use. */
  snapshot(): TaskSnapshot {
    const { task, head } = this;
    return { task, head, history: task.lifecycle.ending ? undefined : this.save() };
  }

  restore({ task, head, history }: TaskSnapshot): void {
    if (!history) return;
    this.folded = { task, head };
    this.load(history);
  }

  protected save(): HistoryState {
    return { events: [...this.events.values()] };
  }

  protected load({ events }: HistoryState): void {
    for (const event of events) this.events.set(event.revision, event);
  }

  /** For an event that has been read, before it is taken in. */
  protected prepareFor(_event: LoggedTaskEvent): Promise<void> | void {}

  protected keep(event: TaskEvent): void {
    this.events.set(event.revision, event);
    if (event.type !== "ToolCallsRequested") return;
    const { calls, waits } = this.task;
    this.forgetBefore(calls[0]?.requestRevision ?? 0, [0, ...waits.signals.map(({ revision }) => revision)]);
  }

  protected forgetBefore(oldest: number, except: number[]): void {
    const kept = new Set(except);
    for (const revision of this.events.keys())
      if (revision < oldest && !kept.has(revision)) this.events.delete(revision);
  }

  private current(): Folded {
    if (!this.folded) throw noSuchTask(this.taskId);
    return this.folded;
  }
}
