import { hasCode, messageOf } from "../../domain/core/errors.ts";
import { CONTEST_MS, type Leadership } from "../../runtime/cluster/leadership.ts";
import type { Logger } from "../../runtime/core/logger.ts";
import { Notifier, pause } from "../../runtime/core/notifier.ts";
import type { Feed } from "../../runtime/log/feed.ts";
import { BatchReader } from "./batches.ts";
import { type Cursor, cursorsOf, lowestPosition, writeBatch } from "./pass.ts";
import { HINTS, isMissingTable, type Projection } from "./projection.ts";
import { rebuild, type Sources } from "./rebuild.ts";
import { Tables } from "./tables.ts";

/** Batches are this far apart unless a query is waiting, since fewer and larger ones cost far less. */
const PACE_MS = 50;
/** They are this much further apart while tasks only go from step to step, which wakes nobody. */
const ROUTINE_MS = 200;

const IDLE_MS = 1000;
const RETRY_MS = 5000;

/**
 * Keeps the read models up with the log while this process is the leader. A damaged stream is set aside. A projection
 * that fails for another reason stops, says why, and is retried later. A leader that cannot read the log steps down.
 */
export class Projector {
  private readonly tables: Tables;
  private readonly reader: BatchReader;
  private readonly anyEvent = new Notifier(this.deps.clock);
  private readonly queryWaiting = new Notifier(this.deps.clock);
  private readonly notableEvent = new Notifier(this.deps.clock);
  private readonly stopping = new AbortController();
  private cursors: Cursor[] = [];
  private reloadAt = 0;
  private running: Promise<void> | undefined;
  private replacing: Promise<unknown> | undefined;

  constructor(
    private readonly deps: Sources & { feed: Feed; leadership: Leadership; logger: Logger },
    private readonly projections: readonly Projection[],
  ) {
    this.tables = Tables.live(deps.sql, deps.log.id);
    this.reader = new BatchReader(deps, this.tables.damaged);
  }

  start(): void {
    this.running = this.loop();
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    await Promise.all([this.running, this.replacing]);
  }

  private readonly hurry = (): void => {
    this.anyEvent.notify();
    this.notableEvent.notify();
    this.queryWaiting.notify();
  };

  private async loop(): Promise<void> {
    const { signal } = this.stopping;
    const { feed, bus, leadership } = this.deps;
    const listeners = [
      feed.onBatch((events) => {
        this.anyEvent.notify();
        if (events.some(({ type }) => !this.deps.log.traitsOf(type).routine)) this.notableEvent.notify();
      }),
      bus.on(HINTS.awaited, this.hurry),
      bus.on(HINTS.swapped, () => {
        this.reloadAt = 0;
        this.hurry();
      }),
    ];
    while (!signal.aborted) {
      if (!(await leadership.check())) {
        this.reloadAt = 0;
        await pause(this.deps.clock, CONTEST_MS, signal);
      } else if (await this.step().catch((error) => this.giveUp(error))) {
        await this.queryWaiting.wait(PACE_MS, signal);
        await this.notableEvent.wait(ROUTINE_MS, signal);
        await this.anyEvent.wait(IDLE_MS, signal);
      }
    }
    for (const stopListening of listeners) stopListening();
  }

  /** Says whether the end of the log has been reached. */
  private async step(): Promise<boolean> {
    if (this.deps.clock.elapsedMs() >= this.reloadAt) await this.reload();
    const batch = await this.reader.read(lowestPosition(this.cursors));
    const pass = await writeBatch(this.deps.log, this.tables, this.cursors, batch);
    if (batch.unsettled || pass.refused.size > 0) await this.settleDamage();
    for (const [projection, error] of pass.failures) await this.fail(projection, error);
    if (pass.overtaken) this.reloadAt = 0;
    if (batch.length > 0) this.deps.bus.publish(HINTS.advanced);
    return batch.isLast && !pass.overtaken;
  }

  /** Whichever process found it, damage is logged here, once. */
  private async settleDamage(): Promise<void> {
    for (const { stream, revision, problem } of await this.tables.damaged.settle(this.projections))
      this.deps.logger.error({ stream, revision, problem }, "A damaged stream has been set aside");
  }

  /** Reads where the tables stand, and replaces those that are missing or of an older version. */
  private async reload(): Promise<void> {
    const progress = await this.tables.open(this.projections);
    this.cursors = await cursorsOf(this.tables, this.projections);
    this.reloadAt = this.deps.clock.elapsedMs() + RETRY_MS;
    const outdated = this.projections.filter(({ name, version }) => (progress.get(name)?.version ?? 0) < version);
    if (outdated.length === 0) return;
    this.replacing ??= rebuild(this.deps, outdated, this.stopping.signal)
      .catch(async (error) => {
        if (!this.stopping.signal.aborted) for (const projection of outdated) await this.fail(projection, error);
      })
      .finally(() => {
        this.replacing = undefined;
      });
  }

  /** Another process may reach the log where this one cannot, or be of a release that knows the event. */
  private async giveUp(error: unknown): Promise<boolean> {
    const isOutage = hasCode(error, "UNAVAILABLE");
    if (isOutage) this.deps.logger.warn({ cause: messageOf(error) }, "Cannot project the log for now");
    else if (this.cursors.length === 0) this.deps.logger.error({ err: error }, "Cannot project the log");
    for (const { projection } of this.cursors) await this.fail(projection, error);
    await this.deps.leadership.stepDown(isOutage ? 2 * CONTEST_MS : RETRY_MS);
    return false;
  }

  private async fail(projection: Projection, error: unknown): Promise<void> {
    this.cursors = this.cursors.filter((cursor) => cursor.projection !== projection);
    if (hasCode(error, "UNAVAILABLE") || isMissingTable(error)) {
      this.reloadAt = 0;
      return;
    }
    const isNew = await this.tables.report(projection, messageOf(error)).catch(() => true);
    if (isNew) this.deps.logger.error({ projection: projection.name, err: error }, "A projection has stopped");
  }
}
