import type { Prompt } from "../../domain/agent/splice.ts";
import { workerActor } from "../../domain/core/actor.ts";
import type { Instant } from "../../domain/core/time.ts";
import type { TaskEvent } from "../../domain/task/all-events.ts";
import type { EventAt } from "../../domain/task/call-payloads.ts";
import { type Command, decide, type Task } from "../../domain/task/task.ts";
import type { History } from "../task/history.ts";
import type { Change } from "../task/repository.ts";
import type { WorkspaceSession } from "../workspaces/session.ts";

/** Work outside the log. It starts only once the turn that holds its intent is stored. */
export interface Launch {
  /** A chore is safe to repeat, and has no intent of its own in the log. */
  kind: "model" | "tool" | "chore";
  /** The revision of the event that it acts on. */
  revision: number;
  /** See `choreName`. */
  chore?: string;
  /** What to record if it is never performed. */
  ifSkipped?: Command;
  /**
   * Never throws. Each outcome is reported as the command that records it. `stall` says that from here on it only
   * waits for a repair, and so needs no place in the worker. `onStored` is called once the outcome is stored, or never will be.
   */
  perform(
    abort: AbortSignal,
    report: (outcome: Command, onStored?: () => void) => void,
    stall: () => void,
  ): Promise<void>;
}

/** What a run holds from one turn to the next. */
interface Holder {
  /** Set once this claim has begun to open the task's workspace. */
  workspace?: WorkspaceSession;
  /** Ends the wait for a slot of a model. */
  leaveLine?: () => void;
  /** A slot of a model that has been won. The next turn's request takes it, or else it is given back. */
  slot?: { model: string; release(): void };
}

/** One append in the making: outcomes, the intents that follow from them, and the work to start afterwards. */
export class UnitOfWork implements Change {
  task: Task;
  readonly events: Change["events"] = [];
  readonly launches: Launch[] = [];
  prompt: Prompt | undefined;

  constructor(
    readonly history: History,
    readonly worker: string,
    readonly now: Instant,
    readonly holder: Holder,
  ) {
    this.task = history.task;
  }

  readonly eventAt: EventAt = (revision) =>
    this.events[revision - this.history.head.revision - 1] ?? this.history.eventAt(revision);

  /** Gives the last event that the command produced. */
  apply(command: Command, cause = "previous"): TaskEvent | undefined {
    const { task, events } = decide(
      this.task,
      command,
      { now: this.now, actor: workerActor(this.worker) },
      this.history.log.redacted,
    );
    this.task = task;
    for (const event of events)
      this.events.push(Object.assign(event, { cause: event === events[0] ? cause : "previous" }));
    return events.at(-1);
  }
}
