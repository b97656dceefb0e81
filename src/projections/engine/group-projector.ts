import { hasCode, messageOf } from "../../domain/core/errors.ts";
import { CONTEST_MS } from "../../runtime/cluster/leadership.ts";
import type { Logger } from "../../runtime/core/logger.ts";
import { Notifier } from "../../runtime/core/notifier.ts";
import { ArchiveUnavailableError } from "../../runtime/log/archive-error.ts";
import { START } from "../../runtime/log/event-store.ts";
import type { Feed } from "../../runtime/log/feed.ts";
import type { Partition } from "../../runtime/log/selection.ts";
import { isPlaceholder } from "../../runtime/log/selection.ts";
import { BatchReader } from "./batches.ts";
import { isUnsettled } from "./damage.ts";
import type { Cursor } from "./pass.ts";
import { cursorsOf, lowestPosition, writeBatch } from "./pass.ts";
import type { GroupName, Projection } from "./projection.ts";
import { GROUPS, HINTS, isMissingTable } from "./projection.ts";
import type { Sources } from "./rebuild.ts";
import { rebuild } from "./rebuild.ts";
import { repartition } from "./repartition.ts";
import { Tables } from "./tables.ts";

/** Batches are this far apart while tasks only go from step to step, which wakes nobody. */
const ROUTINE_MS = 250;
const RETRY_MS = 5000;

export interface GroupDeps extends Sources {
  /** It has the partition's selection. */
  feed: Feed;
  logger: Logger;
  /** Those of all groups. */
  projections: readonly Projection[];
  /** Stops this projector, lets another process lead the group, and keeps this one out for that long. */
  stepDown(forMs: number): void;
}

/**
 * Keeps one partition of one group's tables up with the log. A damaged stream is set aside. A projection that fails for
 * another reason stops, says why, and is retried later. A leader that cannot read the log steps down.
 */
export class GroupProjector {
  private readonly tables: Tables;
  private readonly reader: BatchReader;
  private readonly stopping = new AbortController();
  private wakers = this.newWakers();
  private cursors: Cursor[] = [];
  /** The furthest position that a query has waited for. */
  private awaited = START;
  private reloadAt = 0;
  private readonly running: Promise<void>;
  private replacing: Promise<unknown> | undefined;

  constructor(
    private readonly deps: GroupDeps,
    private readonly group: GroupName,
    private readonly partition: Partition,
    private readonly projections: readonly Projection[],
  ) {
    this.tables = Tables.live(deps.sql, deps.log.id);
    this.reader = new BatchReader(deps, this.tables.damaged, partition);
    this.running = this.loop();
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    await this.running;
    await this.replacing;
  }

  private newWakers() {
    const { clock } = this.deps;
    return { query: new Notifier(clock), notableEvent: new Notifier(clock), anyEvent: new Notifier(clock) };
  }

  private hurry(): void {
    for (const waker of Object.values(this.wakers)) waker.notify();
  }

  private listen(): (() => void)[] {
    const { feed, bus, log } = this.deps;
    return [
      feed.onBatch((events) => {
        this.wakers.anyEvent.notify();
        if (events.some((event) => !isPlaceholder(event) && !log.traitsOf(event.type).routine))
          this.wakers.notableEvent.notify();
      }),
      bus.on(HINTS.awaited(this.group), (position) => {
        if (String(position) > this.awaited) this.awaited = String(position);
        if (String(position) > (lowestPosition(this.cursors) ?? START)) this.hurry();
      }),
      ...[HINTS.swapped, HINTS.damaged].map((topic) =>
        bus.on(topic, () => {
          this.reloadAt = 0;
          this.hurry();
        }),
      ),
    ];
  }

  private async loop(): Promise<void> {
    const { signal } = this.stopping;
    const { paceMs, idleMs } = GROUPS[this.group];
    const listeners = this.listen();
    while (!signal.aborted) {
      this.wakers = this.newWakers();
      if (!(await this.step().catch((error) => this.giveUp(error)))) continue;
      await this.wakers.query.wait(paceMs, signal);
      if (paceMs < ROUTINE_MS) await this.wakers.notableEvent.wait(ROUTINE_MS - paceMs, signal);
      await this.wakers.anyEvent.wait(Math.min(idleMs, this.reloadAt - this.deps.clock.elapsedMs()), signal);
    }
    for (const stopListening of listeners) stopListening();
  }

  /** Says whether the end of the log has been reached. */
  private async step(): Promise<boolean> {
    const { log, bus, clock } = this.deps;
    if (clock.elapsedMs() >= this.reloadAt) await this.reload();
    const batch = await this.reader.read(lowestPosition(this.cursors));
    const pass = await writeBatch(log, this.tables, this.cursors, batch);
    if (pass.refused.size > 0 || batch.aside.some((each) => isUnsettled(each, this.projections)))
      await this.settleDamage();
    for (const [projection, error] of pass.failures) await this.fail(projection, error);
    if (pass.overtaken) this.reloadAt = 0;
    if (batch.to === undefined) return true;
    for (const topic of [HINTS.advanced(this.group), ...pass.hints]) bus.publish(topic);
    return batch.isLast && !pass.overtaken && batch.to >= this.awaited;
  }

  /** Whichever process found it, damage is logged here, once. */
  private async settleDamage(): Promise<void> {
    const news = await this.tables.damaged.settle(this.projections, this.partition);
    for (const { stream, revision, problem } of news)
      this.deps.logger.error({ stream, revision, problem }, "A damaged stream has been set aside");
    this.reader.noteDamage();
    if (news.length > 0) this.deps.bus.publish(HINTS.damaged);
  }

  /** Reads where the tables stand. The first partition also replaces those that are missing or old, and splits them. */
  private async reload(): Promise<void> {
    const { deps, projections, partition } = this;
    this.reloadAt = deps.clock.elapsedMs() + RETRY_MS;
    this.reader.noteDamage();
    const progress = await this.tables.open(deps.projections);
    this.cursors = cursorsOf(progress, projections, partition);
    if (partition.index > 0 || this.cursors.length === projections.length) return;
    const { signal } = this.stopping;
    const outdated = projections.filter(({ name, version }) => (progress.get(name)?.version ?? 0) < version);
    const replace = async () => {
      await repartition(deps, projections, partition.count, signal);
      if (outdated.length > 0) await rebuild(deps, outdated, signal);
    };
    const lacking = projections.filter(
      (projection) => !this.cursors.some((cursor) => cursor.projection === projection),
    );
    this.replacing ??= replace()
      .catch(async (error) => {
        if (!signal.aborted) for (const projection of lacking) await this.fail(projection, error);
      })
      .finally(() => {
        this.replacing = undefined;
      });
  }

  /** Another process may reach the log where this one cannot, or be of a release that knows the event. */
  private async giveUp(error: unknown): Promise<boolean> {
    const isOutage = hasCode(error, "UNAVAILABLE");
    const { group } = this;
    if (isOutage) this.deps.logger.warn({ group, cause: messageOf(error) }, "Cannot project the log for now");
    else if (this.cursors.length === 0) this.deps.logger.error({ group, err: error }, "Cannot project the log");
    for (const { projection } of this.cursors) await this.fail(projection, error);
    if (!this.stopping.signal.aborted) this.deps.stepDown(isOutage ? 2 * CONTEST_MS : RETRY_MS);
    return false;
  }

  private async fail(projection: Projection, error: unknown): Promise<void> {
    this.cursors = this.cursors.filter((cursor) => cursor.projection !== projection);
    if (error instanceof ArchiveUnavailableError)
      await this.tables.report(projection, this.partition, error.message).catch(() => {});
    if (hasCode(error, "UNAVAILABLE") || isMissingTable(error)) {
      this.reloadAt = 0;
      return;
    }
    const isNew = await this.tables.report(projection, this.partition, messageOf(error)).catch(() => true);
    if (isNew) this.deps.logger.error({ projection: projection.name, err: error }, "A projection has stopped");
  }
}
