import { workerActor } from "../../domain/core/actor.ts";
import type { Instant } from "../../domain/core/time.ts";
import type { EventAt } from "../../domain/task/call-payloads.ts";
import type { TaskEvent } from "../../domain/task/events.ts";
import { hooksOf } from "../../domain/task/hooks.ts";
import { type Command, decide, evolve, type Task } from "../../domain/task/task.ts";
import type { Clock } from "../core/clock.ts";
import type { Logger } from "../core/logger.ts";
import type { History } from "../task/history.ts";
import type { Change } from "../task/repository.ts";
import type { RunFeature } from "./feature.ts";
import type { Outages } from "./outages.ts";

/** Gives the worker an outcome, as the command that records it. `onStored` is called once that is stored, or never will be. */
export type ReportOutcome = (outcome: Command, onStored?: () => void) => void;

/** Work outside the log. It begins only once the unit of work that holds its intent is stored. */
export interface PendingEffect {
  /** The revision of the event that it acts on. */
  revision: number;
  /** Set for a job, which is work that is safe to repeat and has no intent of its own in the log. */
  job?: string;
  /** Whether the effect goes on when the task moves to another worker, since its outcome can still settle a doubt. */
  outlivesClaim?: boolean;
  /** The command to record if the effect is never performed. */
  ifSkipped?: Command;
  /** Calling `stall` says that the effect only waits for a repair, and need not count toward the concurrency. */
  perform(abort: AbortSignal, report: ReportOutcome, stall: () => void): Promise<void>;
}

/** What stays the same for all the units of work of one run. */
export interface RunContext {
  worker: string;
  history: History;
  features: readonly RunFeature[];
  logger: Logger;
  clock: Clock;
  outages: Outages;
}

/** Collects one append: outcomes, the intents that follow from them, and the effects to begin once it is stored. */
export class UnitOfWork implements Change {
  task: Task;
  readonly history: History;
  readonly worker: string;
  readonly events: Change["events"] = [];
  readonly states: Task[] = [];
  readonly effects: PendingEffect[] = [];

  constructor(
    readonly run: RunContext,
    readonly now: Instant,
  ) {
    [this.history, this.worker, this.task] = [run.history, run.worker, run.history.task];
  }

  readonly eventAt: EventAt = (revision) =>
    this.events[revision - this.history.head.revision - 1] ?? this.history.eventAt(revision);

  private readonly evolve = (before: Task, event: TaskEvent): Task => {
    const task = evolve(before, event);
    this.states[event.revision - this.history.head.revision - 1] = task;
    return task;
  };

  /** Decides the command on the task as this unit has left it so far. Gives the last event that it produced. */
  apply(command: Command, cause = "previous"): TaskEvent | undefined {
    const moment = { now: this.now, actor: workerActor(this.worker) };
    const { task, events } = decide(this.task, command, moment, this.history.log.redacted, this.evolve);
    this.task = task;
    for (const event of events)
      this.events.push(Object.assign(event, { cause: event === events[0] ? cause : "previous" }));
    return events.at(-1);
  }

  /** The hooks of that name from the run's features, in the features' order. */
  hooks<Name extends keyof RunFeature>(name: Name): NonNullable<RunFeature[Name]>[] {
    return hooksOf(this.run.features, name);
  }
}
