import { setMaxListeners } from "node:events";
import type { Command, Task } from "../../domain/task/task.ts";
import type { PendingEffect, ReportOutcome } from "./unit-of-work.ts";

export interface ReportedOutcome {
  command: Command;
  /** The id of the event that logged the intent. */
  cause: string | undefined;
  job?: string;
  onStored?: () => void;
}

export interface EffectsHost {
  /** Called when an effect has ended or has reported an outcome. */
  notify(): void;
  /** Takes the outcomes that arrive when the run is over. */
  recordLate(outcome: ReportedOutcome): void;
  /** Registers work that may outlive the run, so that a shutdown waits for it. */
  track(work: Promise<void>): void;
  noteStall(): void;
}

/** The effects that one run has begun, and their outcomes until those are stored. */
export class RunningEffects {
  /** The outcomes that are not stored yet, oldest first. */
  readonly outcomes: ReportedOutcome[] = [];
  private readonly inFlight = new Set<PendingEffect>();
  private readonly stalled = new WeakSet<PendingEffect>();
  /** The names of the jobs that have begun and whose outcome is not stored yet. */
  private readonly jobs = new Set<string>();
  private readonly aborts = { outliving: new AbortController(), rest: new AbortController() };
  private isOver = false;
  /** What an effect threw instead of reporting. It ends the run, so that the next claim accounts for that work. */
  private broken: { error: unknown } | undefined;

  constructor(private readonly host: EffectsHost) {
    setMaxListeners(0, this.aborts.outliving.signal, this.aborts.rest.signal);
  }

  /** Whether all that is in flight waits for a repair, as a child's report to a damaged parent does. */
  get isStalled(): boolean {
    return this.inFlight.size > 0 && [...this.inFlight].every((effect) => this.stalled.has(effect));
  }

  throwIfBroken(): void {
    if (this.broken) throw this.broken.error;
  }

  /** Whether nothing is left once the `recorded` outcomes are stored. */
  isIdleAfter(recorded: ReportedOutcome[]): boolean {
    return this.inFlight.size === 0 && this.outcomes.length === recorded.length;
  }

  hasJob(name: string, recorded: ReportedOutcome[] = []): boolean {
    return this.jobs.has(name) && !recorded.some(({ job }) => job === name);
  }

  markStored(recorded: ReportedOutcome[]): void {
    for (const { job, onStored } of this.outcomes.splice(0, recorded.length)) {
      if (job) this.jobs.delete(job);
      onStored?.();
    }
  }

  skip({ ifSkipped }: PendingEffect, cause: string | undefined): void {
    if (ifSkipped) this.outcomes.push({ command: ifSkipped, cause });
  }

  begin(effect: PendingEffect, cause: string | undefined): void {
    const { job, outlivesClaim } = effect;
    if (job) this.jobs.add(job);
    this.inFlight.add(effect);
    const report: ReportOutcome = (command, onStored) => {
      this.inFlight.delete(effect);
      if (this.isOver) return this.host.recordLate({ command, cause, onStored });
      this.outcomes.push({ command, cause, job, onStored });
      this.host.notify();
    };
    const stall = () => {
      this.stalled.add(effect);
      if (!this.isOver) this.host.noteStall();
    };
    const work = effect.perform(this.aborts[outlivesClaim ? "outliving" : "rest"].signal, report, stall).then(
      () => {
        if (this.inFlight.delete(effect)) this.host.notify();
      },
      (error) => {
        if (this.isOver) throw error;
        this.broken = { error };
        this.host.notify();
      },
    );
    this.host.track(work);
  }

  abort(reason: string, { sparesOutliving = false } = {}): void {
    if (this.inFlight.size === 0) return;
    this.aborts.rest.abort(new Error(reason));
    if (!sparesOutliving) this.aborts.outliving.abort(new Error(reason));
  }

  /** Ends the run. Outcomes from now on go to the host, which records them outside any run. */
  finish(task: Task | undefined): void {
    this.isOver = true;
    if (task?.lifecycle.ending === "CANCELLED") this.abort("The task was cancelled.");
    else this.abort("The task has left this worker.", { sparesOutliving: true });
    for (const outcome of this.outcomes.splice(0)) this.host.recordLate(outcome);
  }
}
