import { setMaxListeners } from "node:events";
import { messageOf } from "../../domain/core/errors.ts";
import type { StreamHead } from "../../domain/log/envelope.ts";
import { taskStream } from "../../domain/log/streams.ts";
import { claimTask, releaseTask } from "../../domain/task/claim.ts";
import { cancelForErasure } from "../../domain/task/lifecycle.ts";
import { type Action, next, scheduledActions } from "../../domain/task/policy.ts";
import type { Command, Task } from "../../domain/task/task.ts";
import { Notifier } from "../core/notifier.ts";
import { retryWhileUnavailable } from "../core/retry.ts";
import { WrongRevisionError } from "../log/event-store.ts";
import { History } from "../task/history.ts";
import { SNAPSHOT_EVERY_EVENTS, snapshotOf } from "../task/snapshots.ts";
import { awaitsLastSnapshot, LAST_SNAPSHOT } from "../workspaces/handlers.ts";
import { removeIfDone } from "../workspaces/sweep.ts";
import { planAction } from "./actions.ts";
import { choreName } from "./jobs.ts";
import type { RunParts } from "./queue.ts";
import { type Launch, UnitOfWork } from "./unit-of-work.ts";

export interface Report {
  outcome: Command;
  /** The id of the intent. */
  cause: string | undefined;
  chore?: string;
  onStored?: () => void;
}

export interface RunHost {
  /** Aborts when the process can wait for its stores no longer. */
  deadline: AbortSignal;
  /** Takes the outcomes that arrive when the run is over. */
  recordLate(taskId: string, report: Report): void;
  /** Hears of work that may outlive the run. */
  track(work: Promise<void>): void;
  /** Hears that some of the run's work has stalled. */
  noteStall(run: TaskRun): void;
}

/** A retry this close is waited for in place, which is cheaper than letting go and claiming again. */
const LINGER_MS = 1000;
const STALE_TURN_MS = 200;

/**
 * One worker's hold on one task: ask the policy, append the intents, perform them, append the outcomes.
 * Recovery is this same loop, started on an old stream.
 */
export class TaskRun {
  private history: History | undefined;
  private readonly notifier = new Notifier();
  private readonly reports: Report[] = [];
  private readonly inFlight = new Set<Launch>();
  private readonly stalled = new WeakSet<Launch>();
  private readonly aborts = { tools: new AbortController(), rest: new AbortController() };
  /** Those that have begun, until their outcome is stored. */
  private readonly chores = new Set<string>();
  private readonly holder: UnitOfWork["holder"] = {};
  private heardRevision = -1;
  private savedAt = 0;
  private windingDown = false;
  private over = false;
  /** What a launch threw instead of reporting. It ends the run, so that the next claim accounts for that work. */
  private broken: { error: unknown } | undefined;

  constructor(
    readonly taskId: string,
    private readonly deps: RunParts,
    private readonly host: RunHost,
  ) {
    setMaxListeners(0, this.aborts.tools.signal, this.aborts.rest.signal);
  }

  get task(): Task | undefined {
    return this.history?.task;
  }

  /** Whether all its work in flight waits for a repair, as a child's report to a damaged parent does. */
  get isStalled(): boolean {
    return this.inFlight.size > 0 && [...this.inFlight].every((launch) => this.stalled.has(launch));
  }

  /** Runs a task that this worker has claimed, until it ends, waits, or is taken over. */
  async run({ revision }: Task): Promise<void> {
    const stopListening = this.deps.feed.onEvent(taskStream(this.taskId), (event) => this.notice(event.revision));
    try {
      const history = new History(this.deps.log, this.taskId, this.deps.versions);
      const saved =
        revision < SNAPSHOT_EVERY_EVENTS
          ? undefined
          : await retryWhileUnavailable(this.host.deadline, () =>
              snapshotOf(this.deps.tasks.folds, this.deps.log, this.taskId),
            );
      if (saved) history.restore(saved);
      this.savedAt = saved?.head.revision ?? 0;
      await this.catchUp(history);
      this.history = history;
      await this.loop(history);
    } finally {
      stopListening();
      this.finish();
      await this.closeWorkspace();
    }
  }

  notice(revision: number): void {
    this.heardRevision = Math.max(this.heardRevision, revision);
    if (revision > (this.history?.head.revision ?? -1)) this.notifier.notify();
  }

  /** Starts nothing new, and lets go of the task once the work in flight has ended. */
  windDown(): void {
    this.windingDown = true;
    this.notifier.notify();
  }

  /** For a run that starts nothing more. */
  abort(reason: string, { sparesTools = false } = {}): void {
    if (this.inFlight.size === 0) return;
    this.aborts.rest.abort(new Error(reason));
    if (!sparesTools) this.aborts.tools.abort(new Error(reason));
  }

  private async loop(history: History): Promise<void> {
    while (true) {
      if (this.broken) throw this.broken.error;
      if (this.heardRevision > history.head.revision) await this.catchUp(history);
      if (history.task.claim.worker !== this.deps.id) return;
      const [reports, { slot }] = [[...this.reports], this.holder];
      const unit = await retryWhileUnavailable(this.host.deadline, () => this.plan(history, reports));
      const heads = await this.save(unit);
      if (!heads) {
        await this.catchUp(history);
        continue;
      }
      for (const { chore, onStored } of this.reports.splice(0, reports.length)) {
        this.chores.delete(chore ?? "");
        onStored?.();
      }
      await this.launchAll(unit, heads);
      if (slot && slot === this.holder.slot) this.releaseSlot();
      if (this.holder.leaveLine && !this.wantsModel(history.task)) this.holder.leaveLine();
      this.saveFold(history);
      if (history.task.claim.worker !== this.deps.id) return;
      await this.notifier.wait(this.nextTimerMs(history.task));
    }
  }

  private async plan(history: History, reports: Report[]): Promise<UnitOfWork> {
    const unit = new UnitOfWork(history, this.deps.id, this.deps.now(), this.holder);
    for (const { outcome, cause } of reports) unit.apply(outcome, cause);
    // A task that was started as its subject was erased has nothing to work from.
    if (history.eventAt(0)?.content === null) unit.apply(cancelForErasure());
    while (!this.windingDown) {
      const action = next(unit.task, unit.now).find((due) => !this.isUnderWay(due, unit, reports));
      if (!action || (action.kind === "finish" && awaitsLastSnapshot(unit, this.chores))) break;
      // A task's end lets go of it. One that still owes something, as a child does its report, is taken up again.
      if (unit.task.claim.worker === null) unit.apply(claimTask({ worker: this.deps.id }));
      await planAction(unit, action, this.deps);
    }
    if (this.isIdle(unit, reports) && !awaitsLastSnapshot(unit, this.chores)) unit.apply(releaseTask(this.deps.id));
    return unit;
  }

  /** Undefined when someone else appended first. */
  private async save(unit: UnitOfWork): Promise<StreamHead[] | undefined> {
    if (unit.events.length === 0) return [];
    const { tasks } = this.deps;
    try {
      const heads = await tasks.inTurn(this.taskId, () => tasks.save(unit.history.head, unit, this.host.deadline));
      unit.history.record(unit, heads.at(-1) ?? unit.history.head, unit.prompt);
      return heads;
    } catch (error) {
      if (error instanceof WrongRevisionError) return undefined;
      throw error;
    }
  }

  /** A larger prompt is saved less often, so that the cost of a step stays the same. */
  private saveFold(history: History): void {
    const { task, prompt } = history;
    const everyEvents = task.life.ending ? 1 : Math.max(SNAPSHOT_EVERY_EVENTS, (prompt?.bytes ?? 0) / 1000);
    if (task.revision < SNAPSHOT_EVERY_EVENTS || task.revision - this.savedAt < everyEvents) return;
    this.savedAt = task.revision;
    const saving = this.deps.tasks.folds?.put(history.save());
    if (saving)
      this.host.track(
        saving.catch((error) =>
          this.deps.logger.warn({ taskId: task.id, cause: messageOf(error) }, "A fold could not be saved"),
        ),
      );
  }

  /**
   * After a freeze or an outage the task may be another's by now, and then nothing must start. An overloaded process
   * looks the same to every one of its runs, so they ask the feed together before each reads its own stream.
   */
  private async launchAll({ launches, history, now }: UnitOfWork, heads: StreamHead[]): Promise<void> {
    if (launches.length > 0 && this.deps.now() - now > STALE_TURN_MS) {
      const isCurrent = (await this.deps.feed.sync()) && this.heardRevision <= history.head.revision;
      if (!isCurrent) await this.catchUp(history);
    }
    for (const launch of launches) {
      const cause = heads.find((head) => head.revision === launch.revision)?.id;
      if (history.task.claim.worker === this.deps.id) this.launch(launch, cause);
      else if (launch.ifSkipped) this.reports.push({ outcome: launch.ifSkipped, cause });
    }
  }

  private launch(launch: Launch, cause: string | undefined): void {
    const controller = launch.kind === "tool" ? this.aborts.tools : this.aborts.rest;
    const { chore } = launch;
    if (chore) this.chores.add(chore);
    this.inFlight.add(launch);
    const report = (outcome: Command, onStored?: () => void) => {
      this.inFlight.delete(launch);
      if (this.over) return this.host.recordLate(this.taskId, { outcome, cause, onStored });
      this.reports.push({ outcome, cause, chore, onStored });
      this.notifier.notify();
    };
    const stall = () => {
      this.stalled.add(launch);
      if (!this.over) this.host.noteStall(this);
    };
    const work = launch.perform(controller.signal, report, stall).then(
      () => {
        if (this.inFlight.delete(launch)) this.notifier.notify();
      },
      (error) => {
        if (this.over) throw error;
        this.broken = { error };
        this.notifier.notify();
      },
    );
    this.host.track(work);
  }

  /** Every other action leaves the agenda through its own intent. */
  private isUnderWay(action: Action, unit: UnitOfWork, taken: Report[]): boolean {
    const chore = choreName(action);
    if (chore === undefined) return false;
    const isOver = taken.some((report) => report.chore === chore);
    return (this.chores.has(chore) && !isOver) || unit.launches.some((launch) => launch.chore === chore);
  }

  private isIdle(unit: UnitOfWork, taken: Report[]): boolean {
    if (this.inFlight.size > 0 || unit.launches.length > 0 || this.reports.length > taken.length) return false;
    const retriesSoon = scheduledActions(unit.task).some(
      ({ kind, at }) => (kind === "callModel" || kind === "runCall") && at <= unit.now + LINGER_MS,
    );
    return this.windingDown || !retriesSoon;
  }

  private nextTimerMs(task: Task): number {
    if (this.windingDown || this.chores.has(LAST_SNAPSHOT)) return Infinity;
    const instants = scheduledActions(task).flatMap((entry) =>
      this.chores.has(choreName(entry) ?? "") ? [] : [entry.at],
    );
    return Math.min(...instants) - this.deps.now();
  }

  /** Before the run counts as over, so that the next claim here does not meet this one's processes. */
  private async closeWorkspace(): Promise<void> {
    await this.holder.workspace?.close();
    if (this.task?.workspace) await removeIfDone(this.deps.folders, this.task);
  }

  private wantsModel(task: Task): boolean {
    return !this.windingDown && scheduledActions(task).some(({ kind }) => kind === "callModel");
  }

  private releaseSlot(): void {
    this.holder.slot?.release();
    this.holder.slot = undefined;
  }

  private catchUp(history: History): Promise<void> {
    return retryWhileUnavailable(this.host.deadline, () => history.catchUp());
  }

  /** A tool of a task that moved to another worker runs on: its result can still settle the doubt. */
  private finish(): void {
    this.over = true;
    this.releaseSlot();
    if (this.task?.life.ending === "CANCELLED") this.abort("The task was cancelled.");
    else this.abort("The task has left this worker.", { sparesTools: true });
    for (const report of this.reports.splice(0)) this.host.recordLate(this.taskId, report);
  }
}
