import { messageOf } from "../../domain/core/errors.ts";
import type { StreamHead } from "../../domain/log/envelope.ts";
import type { Task } from "../../domain/task/task.ts";
import type { Clock } from "../core/clock.ts";
import type { Logger } from "../core/logger.ts";
import { WrongRevisionError } from "../log/event-store.ts";
import type { History } from "../task/history.ts";
import type { TaskRepository } from "../task/repository.ts";
import { SNAPSHOT_EVERY_EVENTS, saveSnapshot, snapshotOf } from "../task/snapshots.ts";
import type { Outages } from "./outages.ts";
import type { StreamChecks } from "./stream-checks.ts";
import type { UnitOfWork } from "./unit-of-work.ts";

export interface RunStoreDeps {
  tasks: TaskRepository;
  checks: StreamChecks;
  logger: Logger;
  clock: Clock;
  outages: Outages;
}

const STALE_UNIT_MS = 200;

/** One run's reads and appends of its task's stream. Each waits out an outage until `deadline` aborts. */
export class RunStore {
  private heardRevision = -1;
  private isInDoubt = false;
  private snapshotRevision = 0;

  constructor(
    private readonly deps: RunStoreDeps,
    private readonly history: History,
    private readonly deadline: AbortSignal,
  ) {}

  /** Notes that the stream has reached this revision, perhaps through another process. */
  hear(revision: number): void {
    this.heardRevision = Math.max(this.heardRevision, revision);
  }

  /** Makes the run read its stream before it decides again. */
  doubt(): void {
    this.isInDoubt = true;
  }

  async load({ id, revision }: Task): Promise<void> {
    const { snapshots, log } = this.deps.tasks;
    const isLong = revision >= SNAPSHOT_EVERY_EVENTS;
    const snapshot = isLong && (await this.deps.outages.waitOut(this.deadline, () => snapshotOf(snapshots, log, id)));
    if (snapshot) this.history.restore(snapshot);
    if (snapshot) this.snapshotRevision = snapshot.head.revision;
    await this.catchUp();
  }

  get isBehind(): boolean {
    return this.isInDoubt || this.heardRevision > this.history.head.revision;
  }

  catchUp(): Promise<void> {
    this.isInDoubt = false;
    return this.deps.outages.waitOut(this.deadline, () => this.history.catchUp());
  }

  /** Appends the unit's events, and returns the head after each. On a conflict it catches up and returns undefined. */
  async append(unit: UnitOfWork): Promise<StreamHead[] | undefined> {
    if (unit.events.length === 0) return [];
    const { tasks } = this.deps;
    const { history } = this;
    try {
      const heads = await tasks.exclusively(unit.task.id, () => tasks.save(history.head, unit, this.deadline));
      history.record(unit, heads.at(-1) ?? history.head);
      return heads;
    } catch (error) {
      if (!(error instanceof WrongRevisionError)) throw error;
      await this.catchUp();
      return undefined;
    }
  }

  /**
   * After a freeze or an outage another worker may hold the task, and then no effect must begin. In an overloaded
   * process every run looks stale, so the runs first share one check before each reads its own stream.
   */
  async refreshIfStale({ now: decidedAt }: UnitOfWork): Promise<void> {
    if (this.deps.clock.now() - decidedAt <= STALE_UNIT_MS) return;
    if (!(await this.deps.checks.isLatest(this.history.task)) || this.isBehind) await this.catchUp();
  }

  /** Starts saving a snapshot if one is due. The promise that it returns never rejects. */
  snapshotIfDue(): Promise<void> | undefined {
    const { tasks, logger } = this.deps;
    const { id: taskId, revision, lifecycle } = this.history.task;
    const everyEvents = lifecycle.ending ? 1 : this.history.snapshotEveryEvents;
    if (!tasks.snapshots || revision < SNAPSHOT_EVERY_EVENTS || revision - this.snapshotRevision < everyEvents)
      return undefined;
    this.snapshotRevision = revision;
    return saveSnapshot(tasks.snapshots, this.history.snapshot()).catch((error) =>
      logger.warn({ taskId, cause: messageOf(error) }, "A snapshot could not be saved"),
    );
  }
}
