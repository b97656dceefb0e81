import { tenantOf } from "../../domain/log/tenant.ts";
import { claimTask, releaseTask } from "../../domain/task/claim.ts";
import { cancelForErasure } from "../../domain/task/lifecycle.ts";
import { dueActions, scheduledActions } from "../../domain/task/policy.ts";
import type { Task } from "../../domain/task/task.ts";
import { Notifier } from "../core/notifier.ts";
import { History } from "../task/history.ts";
import type { TaskRepository } from "../task/repository.ts";
import { type EffectsHost, type ReportedOutcome, RunningEffects } from "./effects.ts";
import { handlerFor, type WorkerFeature } from "./feature.ts";
import { jobName } from "./jobs.ts";
import { Outages } from "./outages.ts";
import { RunStore, type RunStoreDeps } from "./run-store.ts";
import type { StreamChecks } from "./stream-checks.ts";
import { type RunContext, UnitOfWork } from "./unit-of-work.ts";

export interface RunDeps extends Omit<RunStoreDeps, "checks" | "outages"> {
  /** The worker's id, which is unique to this run of the process. */
  id: string;
  /** What a run is given: only the data of its task's tenant. */
  boundTo(tenantRef: string | null): { tasks: TaskRepository; features: readonly WorkerFeature[] };
}

interface RunHost extends Omit<EffectsHost, "notify"> {
  /** Aborts when the process can wait for its stores no longer. */
  deadline: AbortSignal;
  checks: StreamChecks;
}

/** A retry that is due this soon is waited for, which is cheaper than releasing the task and claiming it again. */
const LINGER_MS = 1000;
const LAST_JOB = "last job";

/** One worker's run of one task, from claim to release. Recovery is the same loop, started on an old stream. */
export class TaskRun {
  readonly effects: RunningEffects;
  private readonly outages: Outages;
  private history: History | undefined;
  private store: RunStore | undefined;
  private readonly notifier = new Notifier(this.deps.clock);
  private isWindingDown = false;
  private lastChecked: Task | undefined;

  constructor(
    readonly taskId: string,
    private readonly deps: RunDeps,
    private readonly host: RunHost,
  ) {
    this.effects = new RunningEffects({ ...host, notify: this.notifier.notify });
    this.outages = new Outages(taskId, deps, host.noteStall);
  }

  /** Whether it waits for a repair or for the archive, and so takes no place on the worker. */
  get isStalled(): boolean {
    return this.effects.isStalled || this.outages.waitsForArchive;
  }

  /** The task as of the last event that this run has read or stored. */
  get task(): Task | undefined {
    return this.history?.task;
  }

  /** Runs a task that this worker has claimed, until it ends, waits, or is taken over. */
  async run(claimed: Task): Promise<void> {
    const { id: worker, logger, clock } = this.deps;
    const { tasks, features: all } = this.deps.boundTo(tenantOf(claimed));
    const features = all.flatMap((feature) => feature.joinRun?.(claimed) ?? []);
    const history = features.findLast((feature) => feature.history)?.history ?? new History(tasks.log, this.taskId);
    const { outages } = this;
    this.store = new RunStore({ tasks, checks: this.host.checks, logger, clock, outages }, history, this.host.deadline);
    try {
      await this.store.load(claimed);
      this.history = history;
      await this.loop({ worker, history, features, logger, clock, outages }, this.store);
    } finally {
      this.effects.finish(this.task);
      await Promise.all(features.map((feature) => feature.close?.(this.task)));
    }
  }

  /** Record the outcomes, ask the policy, append the intents, and only then begin their effects. */
  private async loop(run: RunContext, store: RunStore): Promise<void> {
    const isOurs = () => run.history.task.claim.worker === run.worker;
    while (true) {
      this.effects.throwIfBroken();
      if (store.isBehind) await store.catchUp();
      if (!isOurs()) return;

      const outcomes = [...this.effects.outcomes];
      const unit = await this.outages.waitOut(this.host.deadline, () => this.plan(run, outcomes));
      const heads = await store.append(unit);
      if (!heads) continue;
      this.effects.markStored(outcomes);

      if (unit.effects.length > 0) await store.refreshIfStale(unit);
      for (const effect of unit.effects) {
        const cause = heads.find(({ revision }) => revision === effect.revision)?.id;
        if (isOurs()) this.effects.begin(effect, cause);
        else this.effects.skip(effect, cause);
      }
      for (const feature of run.features) feature.afterCommit?.(run.history.task, this.isWindingDown);
      const saving = store.snapshotIfDue();
      if (saving) this.host.track(saving);

      if (!isOurs()) return;
      await this.notifier.wait(this.nextTimerMs(run.history.task));
    }
  }

  private async plan(run: RunContext, outcomes: ReportedOutcome[]): Promise<UnitOfWork> {
    const unit = new UnitOfWork(run, this.deps.clock.now());
    const isUnderWay = (name: string) =>
      this.effects.hasJob(name, outcomes) || unit.effects.some(({ job }) => job === name);
    // Starts the work that a feature must finish before the task ends or is released, and says whether there is any.
    const mustStay = () => {
      const [perform] = unit.hooks("lastJob").flatMap((lastJob) => lastJob(unit.task) ?? []);
      if (perform && !isUnderWay(LAST_JOB)) unit.effects.push({ revision: unit.task.revision, job: LAST_JOB, perform });
      return perform !== undefined;
    };

    for (const { command, cause } of outcomes) unit.apply(command, cause);
    // A task that was started as its subject was erased has nothing to work from.
    if (unit.eventAt(0)?.content === null) unit.apply(cancelForErasure());
    while (!this.isWindingDown) {
      const action = dueActions(unit.task, unit.now).find((due) => !isUnderWay(jobName(due)));
      if (!action || (action.endsTask && mustStay())) break;
      // Ending a task releases it, so one that still has duties is claimed again.
      if (unit.task.claim.worker === null) unit.apply(claimTask({ worker: run.worker }));
      if (unit.hooks("insteadOfAction").some((planInstead) => planInstead(unit, action))) continue;
      await handlerFor(unit, action)(unit, action);
    }
    const isIdle = unit.effects.length === 0 && this.effects.isIdleAfter(outcomes) && !this.retriesSoon(unit);
    if (isIdle && !mustStay()) unit.apply(releaseTask(run.worker));
    return unit;
  }

  private retriesSoon({ task, now }: UnitOfWork): boolean {
    return !this.isWindingDown && scheduledActions(task).some(({ isRetry, at }) => isRetry && at <= now + LINGER_MS);
  }

  private nextTimerMs(task: Task): number {
    if (this.isWindingDown || this.effects.hasJob(LAST_JOB)) return Infinity;
    const waiting = scheduledActions(task).filter((action) => !this.effects.hasJob(jobName(action)));
    return Math.min(...waiting.map(({ at }) => at)) - this.deps.clock.now();
  }

  /** Tells the run that the task's stream has reached that revision. */
  notice(revision: number): void {
    this.store?.hear(revision);
    if (revision > (this.task?.revision ?? -1)) this.notifier.notify();
  }

  /** For a hint that was lost. A run that has moved on since the last call would have met a conflict instead. */
  async checkIfQuiet(): Promise<void> {
    const { task, lastChecked } = this;
    this.lastChecked = task;
    if (!task || task !== lastChecked || (await this.host.checks.isLatest(task)) || task !== this.task) return;
    this.store?.doubt();
    this.notifier.notify();
  }

  /** Begins nothing new, and releases the task once the effects in flight have ended. */
  windDown(): void {
    this.isWindingDown = true;
    this.notifier.notify();
  }
}
