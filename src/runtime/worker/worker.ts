import { setMaxListeners } from "node:events";
import { LRUCache } from "lru-cache";
import { workerActor } from "../../domain/core/actor.ts";
import { hasCode, messageOf } from "../../domain/core/errors.ts";
import { UnknownEventError } from "../../domain/log/event-type.ts";
import { tenantOf } from "../../domain/log/tenant.ts";
import type { Task } from "../../domain/task/task.ts";
import type { Bus } from "../cluster/ports.ts";
import { OLDEST_FIRST_EVERY } from "../cluster/ports.ts";
import { upTo } from "../core/cache-size.ts";
import { Notifier, until } from "../core/notifier.ts";
import { retryWhileUnavailable } from "../core/retry.ts";
import { ArchiveUnavailableError } from "../log/archive-error.ts";
import type { Log } from "../log/log.ts";
import type { Dispatcher, LocalWorker, Offer } from "../task/dispatcher.ts";
import { onInterruption } from "../task/interruptions.ts";
import { type ClaimDeps, Claims } from "./claims.ts";
import { crashLoopingAmong, timeAloneMs } from "./crash-loops.ts";
import type { ReportedOutcome } from "./effects.ts";
import { FailedRuns } from "./failed-runs.ts";
import type { DueTask, QueueRequest, WorkQueue } from "./queue.ts";
import { type RunDeps, TaskRun } from "./run.ts";
import { StreamChecks } from "./stream-checks.ts";
import type { Tracer } from "./tracer.ts";
import { releaseUnreadableTask } from "./unreadable-tasks.ts";

const POLL_MS = 250;
const CHECK_MS = 1000;
const TAKE_MAX = 200;
/** Urgent tasks may exceed the concurrency by this share of it, so that they need not wait for room. */
const URGENT_RESERVE = 0.1;
/** After the work in flight has been aborted, how long its outcomes get to be stored. */
const STORE_OUTCOMES_MS = 3000;

interface WorkerDeps extends RunDeps, ClaimDeps {
  concurrency: number;
  queue: WorkQueue;
  concurrencyOf: QueueRequest["concurrencyOf"];
  log: Log;
  bus: Bus;
  dispatcher: Dispatcher;
  tracer: Tracer;
}

/** Takes due tasks, as many as it has room for, and runs each until it ends or waits. */
export class Worker implements LocalWorker {
  private readonly runs = new Map<string, TaskRun>();
  /** The runs that have had a stalled effect. A run with only stalled effects does not count toward the concurrency. */
  private readonly stalling = new Set<TaskRun>();
  /** The urgent runs that began past the concurrency. A flood of them must not keep the other places from coming free. */
  private readonly inReserve = new Set<TaskRun>();
  /** The revisions at which tasks left this worker, so that stale offers from a lagging queue can be ignored. */
  private readonly leftAt = new LRUCache<string, number>(upTo(5000));
  private readonly pending = new Set<Promise<unknown>>();
  private readonly notifier = new Notifier(this.deps.clock);
  private readonly claims: Claims;
  private readonly failedRuns: FailedRuns;
  private readonly checks = new StreamChecks(this.deps.log);

  private readonly stopping = new AbortController();
  private readonly givingUp = new AbortController();

  /** Whether the queue may hold more than there was room for. If so, an offered task must queue like the rest. */
  private backlogged = true;
  private isolating = false;
  private takes = 0;
  private checkAt = 0;
  /** A worker that cannot reach the log must not reserve tasks that others could run. */
  private logAway = false;

  constructor(private readonly deps: WorkerDeps) {
    this.claims = new Claims(deps);
    this.failedRuns = new FailedRuns(deps.clock);
    deps.dispatcher.local.worker = this;
    onInterruption(deps.bus, (taskId, revision) => this.notice(taskId, revision));
    setMaxListeners(0, this.givingUp.signal);
  }

  start(): void {
    this.track(null, this.poll());
  }

  get running(): number {
    return this.runs.size;
  }

  /** Tells the worker that the queue has changed. */
  readonly wake = (): void => this.notifier.notify();

  notice(taskId: string, revision: number): void {
    this.runs.get(taskId)?.notice(revision);
  }

  async offer(task: Task): Promise<Offer | undefined> {
    const urgent = task.priority === "URGENT";
    if ((this.backlogged && !urgent) || !(await this.claims.mayTake(task, null))) return undefined;
    // Only the queue can count a tenant's tasks in all processes.
    const tenantRef = tenantOf(task);
    if (tenantRef !== null && (await this.deps.concurrencyOf(tenantRef)) !== undefined) return undefined;
    if (this.room(urgent) === 0 || this.isolating || this.runs.has(task.id)) return undefined;
    this.deps.queue.noteTurn?.(tenantRef);
    const run = this.reserve(task.id);
    return {
      claimed: this.claims.decide(task),
      settle: (stored) => this.occupy(run, async () => (stored ? task : undefined)),
    };
  }

  /** Starts nothing new, gives the work in flight `graceMs` to end, aborts the rest, and releases every task. */
  async drain(graceMs: number): Promise<void> {
    this.stopping.abort();
    const runs = [...this.runs.values()];
    for (const run of runs) run.windDown();
    await this.settled(graceMs);
    for (const run of runs) run.effects.abort("The worker is shutting down.");
    await this.settled(STORE_OUTCOMES_MS);
    this.givingUp.abort();
  }

  private async poll(): Promise<void> {
    const { signal } = this.stopping;
    let failing = false;
    while (!signal.aborted) {
      this.checkQuietRuns();
      try {
        await this.takeDue();
        failing = false;
      } catch (error) {
        if (!failing) this.deps.logger.warn({ cause: messageOf(error) }, "Cannot take tasks for now");
        failing = true;
      }
      await this.notifier.wait(POLL_MS, signal);
    }
  }

  private checkQuietRuns(): void {
    if (this.deps.clock.elapsedMs() < this.checkAt) return;
    this.checkAt = Infinity;
    void Promise.all([...this.runs.values()].map((run) => run.checkIfQuiet())).then(() => {
      this.checkAt = this.deps.clock.elapsedMs() + CHECK_MS;
    });
  }

  private async takeDue(): Promise<void> {
    const { queue, id: worker, clock } = this.deps;
    const limit = Math.min(this.room(), TAKE_MAX);
    const urgentLimit = Math.min(this.room(true), TAKE_MAX) - limit;
    this.backlogged ||= limit === 0;
    if (limit + urgentLimit === 0) return;
    if (this.logAway) await this.deps.log.head();
    this.logAway = false;
    const exceptVersions = [...this.claims.unrunnableVersions];
    const byAge = limit > 0 && this.backlogged && ++this.takes % OLDEST_FIRST_EVERY === 0;
    const taken = await queue.take({
      worker,
      limit,
      urgentLimit,
      byAge,
      now: clock.now(),
      exceptTasks: [...this.runs.keys(), ...this.failedRuns.waiting()],
      exceptVersions,
      concurrencyOf: this.deps.concurrencyOf,
    });
    this.backlogged = taken.length >= limit;
    if (this.backlogged && taken.length > 0) this.wake();

    const due = taken.filter(({ taskId, revision }) => revision >= (this.leftAt.get(taskId) ?? 0));
    const crashLooping = await crashLoopingAmong(due, this.deps.tasks);
    if (crashLooping.length > 0) await this.isolate(crashLooping);
    for (const task of due) if (!crashLooping.includes(task)) this.claimAndRun(task);
  }

  /** Runs each of these tasks alone for a while, so that it either makes progress or crashes no other task. */
  private async isolate(crashLooping: DueTask[]): Promise<void> {
    const taskIds = crashLooping.map(({ taskId }) => taskId);
    this.deps.logger.warn(
      { taskIds },
      "Starting these tasks one at a time, since two workers stopped while running them",
    );
    const { signal } = this.stopping;
    this.isolating = true;
    const waitMs = timeAloneMs(crashLooping.length);
    for (const task of crashLooping) {
      for (const other of this.runs.values()) other.windDown();
      await until(this.deps.clock, () => this.runs.size === 0, waitMs, signal);
      const run = this.claimAndRun(task);
      await until(
        this.deps.clock,
        () => !this.runs.has(task.taskId) || run?.task?.claim.claimsWithoutProgress === 0,
        waitMs,
        signal,
      );
    }
    this.isolating = false;
  }

  private claimAndRun(task: DueTask): TaskRun | undefined {
    if (this.room(task.urgent) === 0 || this.runs.has(task.taskId)) return undefined;
    const run = this.reserve(task.taskId);
    this.occupy(run, () => this.claims.claim(task, this.givingUp.signal));
    return run;
  }

  private room(urgent = false): number {
    const { concurrency } = this.deps;
    const reserve = Math.ceil(concurrency * URGENT_RESERVE);
    const places = concurrency + (urgent ? reserve : Math.min(reserve, this.inReserve.size));
    const stalled = [...this.stalling].filter((run) => run.isStalled).length;
    return this.stopping.signal.aborted ? 0 : Math.max(0, places - this.runs.size + stalled);
  }

  private reserve(taskId: string): TaskRun {
    const run: TaskRun = new TaskRun(taskId, this.deps, {
      deadline: this.givingUp.signal,
      checks: this.checks,
      recordLate: (outcome) => this.track(taskId, this.recordLate(taskId, outcome)),
      track: (work) => this.track(null, work),
      noteStall: () => this.stalling.add(run),
    });
    if (this.room() === 0) this.inReserve.add(run);
    this.runs.set(taskId, run);
    return run;
  }

  /** A run that throws leaves the task claimed. It is taken again after a backoff, and pauses if that keeps happening. */
  private occupy(run: TaskRun, claim: () => Promise<Task | undefined>): void {
    const work = async () => {
      try {
        const task = await claim();
        if (task) await this.deps.tracer.run(task, () => run.run(task));
        if (task) this.failedRuns.clear(run.taskId);
        if (run.task) this.leftAt.set(run.taskId, run.task.revision);
      } catch (error) {
        await this.deps.log.report(error);
        if (error instanceof UnknownEventError) await releaseUnreadableTask(run.taskId, this.deps);
        if (!hasCode(error, "UNAVAILABLE") || error instanceof ArchiveUnavailableError) {
          this.failedRuns.add(run.taskId);
          throw error;
        }
        this.logAway = true;
      } finally {
        this.runs.delete(run.taskId);
        this.stalling.delete(run);
        this.inReserve.delete(run);
        if (this.backlogged) this.wake();
      }
    };
    this.track(run.taskId, work());
  }

  private recordLate(taskId: string, { command, cause, onStored }: ReportedOutcome): Promise<Task> {
    const issued = { command, actor: workerActor(this.deps.id), cause };
    return retryWhileUnavailable(this.deps.clock, this.givingUp.signal, () =>
      this.deps.dispatcher.execute(taskId, async () => issued),
    ).finally(onStored);
  }

  private track(taskId: string | null, work: Promise<unknown>): void {
    const tracked = work
      .catch((err) => this.deps.logger.error({ taskId, err }, "The worker could not go on with a task"))
      .finally(() => this.pending.delete(tracked));
    this.pending.add(tracked);
  }

  private settled(timeoutMs: number): Promise<void> {
    return until(this.deps.clock, () => this.pending.size === 0 && this.runs.size === 0, timeoutMs);
  }
}
