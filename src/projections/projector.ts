import { hasCode, messageOf } from "../domain/errors.ts";
import { Bell } from "../runtime/async/bell.ts";
import { Topics } from "../runtime/async/topics.ts";
import type { Feed } from "../runtime/log/feed.ts";
import type { Logger } from "../runtime/logger.ts";
import { ChangeFolder } from "../runtime/task/changes.ts";
import { type Cursor, cursorsOf, projectBatch, TASKS_HELD } from "./pass.ts";
import type { Projection } from "./projection.ts";
import { rebuild, type Sources } from "./rebuild.ts";
import { isMissingTable, Tables } from "./tables.ts";

/** Batches are this far apart unless a query is waiting, since fewer and larger ones cost far less. */
const PACE_MS = 50;
const IDLE_MS = 1000;
const RETRY_MS = 5000;

/** Keeps the read models up with the log. A projection that fails stops, says why, and is tried again later. */
export class Projector {
  /** Why each stopped projection stopped, by name. */
  readonly problems = new Map<string, string>();
  private readonly tables: Tables;
  private readonly folder: ChangeFolder;
  private readonly news = new Bell();
  private readonly urgency = new Bell();
  private readonly progressed = new Topics<void>();
  private readonly stopping = new AbortController();
  private cursors: Cursor[] = [];
  private reloadAt = 0;
  private running: Promise<void> | undefined;
  private replacing: Promise<unknown> | undefined;

  constructor(
    private readonly parts: Sources & { feed: Feed; logger: Logger },
    private readonly projections: readonly Projection[],
  ) {
    this.tables = Tables.live(parts.sql);
    this.folder = new ChangeFolder(parts.log, parts.tasks, TASKS_HELD);
  }

  async start(): Promise<void> {
    await this.reload();
    this.running = this.loop();
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    await Promise.all([this.running, this.replacing]);
  }

  hurry(): void {
    this.news.ring();
    this.urgency.ring();
  }

  onProgress(listener: () => void): () => void {
    return this.progressed.on("", listener);
  }

  /** Gives the number of events read. */
  async rebuild(projections = this.projections): Promise<number> {
    const events = await rebuild(this.parts, projections, this.stopping.signal);
    for (const { name } of projections) this.problems.delete(name);
    this.reloadAt = 0;
    this.hurry();
    return events;
  }

  private async loop(): Promise<void> {
    const { signal } = this.stopping;
    const stopListening = this.parts.feed.onBatch(this.news.ring);
    while (!signal.aborted) {
      const caughtUp = await this.step().catch((error) => {
        for (const { projection } of this.cursors) this.fail(projection, error);
        return true;
      });
      if (!caughtUp) continue;
      await this.urgency.wait(PACE_MS, signal);
      await this.news.wait(IDLE_MS, signal);
    }
    stopListening();
  }

  private async step(): Promise<boolean> {
    if (performance.now() >= this.reloadAt) await this.reload();
    const pass = await projectBatch(this.parts.log, this.folder, this.tables, this.cursors);
    for (const [projection, error] of pass.failures) this.fail(projection, error);
    for (const { projection } of this.cursors) this.problems.delete(projection.name);
    if (pass.overtaken) this.reloadAt = 0;
    if (pass.events > 0) this.progressed.emit("");
    return pass.caughtUp && !pass.overtaken;
  }

  /** Reads where the tables stand, and replaces those that are missing or of an older version. */
  private async reload(): Promise<void> {
    const progress = await this.tables.progress();
    if (progress.size === 0) await this.tables.create(this.projections);
    this.cursors = await cursorsOf(this.tables, this.projections);
    this.reloadAt = performance.now() + RETRY_MS;
    const outdated = this.projections.filter(({ name, version }) => (progress.get(name)?.version ?? 0) < version);
    if (progress.size === 0 || outdated.length === 0) return;
    this.replacing ??= this.rebuild(outdated)
      .catch((error) => {
        if (!this.stopping.signal.aborted) for (const projection of outdated) this.fail(projection, error);
      })
      .finally(() => {
        this.replacing = undefined;
      });
  }

  private fail(projection: Projection, error: unknown): void {
    this.cursors = this.cursors.filter((cursor) => cursor.projection !== projection);
    if (hasCode(error, "UNAVAILABLE") || isMissingTable(error)) {
      this.reloadAt = 0;
      return;
    }
    if (!this.problems.has(projection.name)) {
      this.parts.logger.error({ projection: projection.name, err: error }, "A projection has stopped");
    }
    this.problems.set(projection.name, messageOf(error));
  }
}
