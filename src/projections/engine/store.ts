import { PerdureError } from "../../domain/core/errors.ts";
import type { Instant } from "../../domain/core/time.ts";
import { decodeHeader } from "../../domain/log/envelope.ts";
import type { ReadModelStatus } from "../../runtime/cluster/health.ts";
import type { Clock } from "../../runtime/core/clock.ts";
import { Notifier } from "../../runtime/core/notifier.ts";
import type { Sql } from "../../runtime/core/sql.ts";
import type { Damage } from "../../runtime/log/damage.ts";
import { type Position, START, type StoredEvent } from "../../runtime/log/event-store.ts";
import type { Problem } from "../../runtime/log/integrity.ts";
import { withSubject } from "./batches.ts";
import { compareWithLog } from "./comparison.ts";
import type { DamagedStreams } from "./damage.ts";
import { isUnsettled } from "./damage.ts";
import { HINTS, type Projection } from "./projection.ts";
import { rebuild, type Sources } from "./rebuild.ts";
import { Tables } from "./tables.ts";

/** A projector that is only slow, as under a burst of tasks, is waited for. One that is stopped or gone is not. */
const FRESHNESS_WAIT_MS = 120_000;
const NO_PROGRESS_WAIT_MS = 20_000;
const NO_PROJECTOR_WAIT_MS = 2000;
const RECHECK_MS = 50;

/** The tables of all tenants, and how far each has come. Queries go through `ReadModels`. */
export class ReadModelStore {
  readonly damaged: DamagedStreams;
  private readonly sql: Sql;
  private readonly clock: Clock;
  private readonly tables: Tables;
  private readonly stopping = new AbortController();

  constructor(
    private readonly deps: Sources,
    readonly projections: readonly Projection[],
  ) {
    this.sql = deps.sql;
    this.clock = deps.clock;
    this.tables = Tables.live(deps.sql, deps.log.id);
    this.damaged = this.tables.damaged;
  }

  /** Gives the number of events read. */
  rebuild(): Promise<number> {
    return rebuild(this.deps, this.projections, this.stopping.signal, "all");
  }

  /** Takes streams out of every list and of the queue, until a rebuild finds them whole. */
  async setAside(found: Damage[]): Promise<void> {
    await this.damaged.add(found);
    if (!(await this.damaged.names()).some((each) => isUnsettled(each, this.projections))) return;
    await this.damaged.dropRows(this.projections);
    // Where no rows have told whom a stream is about, the stream itself may.
    await this.damaged.add(await Promise.all(found.map((damage) => withSubject(damage, [], this.deps.log))));
    this.deps.bus.publish(HINTS.damaged);
  }

  /** Adds to `problems`, and gives the number of events read so far. */
  compareWithLog(problems: Problem[]): AsyncGenerator<number> {
    return compareWithLog(this.deps, this.projections, problems);
  }

  /** Waits until all of these have gone past that position, and gives how far. */
  async beyond(projections: Projection[], position: Position, signal: AbortSignal): Promise<Position> {
    const notifier = new Notifier(this.clock);
    const stops = projections.map(({ group }) => this.deps.bus.on(HINTS.advanced(group), () => notifier.notify()));
    try {
      while (!signal.aborted) {
        const progress = await this.tables.progress();
        const [reached = START] = projections.map(({ name }) => progress.get(name)?.position ?? START).sort();
        if (reached > position) return reached;
        await notifier.wait(1000, signal);
      }
      return position;
    } finally {
      for (const stop of stops) stop();
    }
  }

  /** Ends a rebuild that is under way. The next one carries on from there. */
  stop(): void {
    this.stopping.abort(new PerdureError("UNAVAILABLE", "The server is shutting down."));
  }

  async status(now: Instant): Promise<ReadModelStatus[]> {
    const progress = await this.tables.progress();
    // Most of them stand at one position, and share its read.
    const reads = new Map<Position, Promise<StoredEvent[]>>();
    return Promise.all(
      this.projections.map(async ({ name, version }) => {
        const found = progress.get(name);
        const problem = found?.problem ?? null;
        const position = found && found.version >= version ? found.position : START;
        const read = reads.get(position) ?? this.deps.log.readAll(position, 1);
        reads.set(position, read);
        const [unread] = await read.catch((error) => (problem === null ? Promise.reject(error) : []));
        return {
          name,
          caughtUp: !unread && problem === null,
          lagSeconds: unread ? Math.max(0, now - timeOf(unread, now)) / 1000 : 0,
          problem,
        };
      }),
    );
  }

  /** Waits until the table has taken in that position. With no `waitMs`, it waits while a projector is at work. */
  async reach({ name, version, group }: Projection, head: Position, waitMs?: number): Promise<void> {
    const { log, bus } = this.deps;
    const began = this.clock.elapsedMs();
    let last = { position: START, at: began };
    const notifier = new Notifier(this.clock);
    const stopListening = bus.on(HINTS.advanced(group), notifier.notify);
    try {
      while (true) {
        const progress = (await this.tables.progress()).get(name);
        if (progress?.log === log.id && progress.version >= version && progress.position >= head) return;
        this.stopping.signal.throwIfAborted();
        const now = this.clock.elapsedMs();
        if (progress && progress.position !== last.position) last = { position: progress.position, at: now };
        const isTooLong = now - began > (waitMs ?? FRESHNESS_WAIT_MS);
        if (isTooLong || (waitMs === undefined && (await this.isStuck(now - last.at, progress?.problem)))) {
          const state = progress?.problem ? `has stopped: ${progress.problem}` : "is behind the log.";
          throw new PerdureError(
            "UNAVAILABLE",
            `The read model "${name}" ${state} Try again, or pass allowStale: true.`,
          );
        }
        bus.publish(HINTS.awaited(group), head);
        await notifier.wait(RECHECK_MS);
      }
    } finally {
      stopListening();
    }
  }

  private async isStuck(stillMs: number, problem: string | null | undefined): Promise<boolean> {
    if (stillMs <= NO_PROJECTOR_WAIT_MS) return false;
    if (problem || stillMs > NO_PROGRESS_WAIT_MS) return true;
    return (await this.sql.query("select from perdure_ops.live_processes where 'projector' = any(roles)")).length === 0;
  }
}

/** An event that cannot be read is what stopped the projection, and must not also hide that it has stopped. */
function timeOf(event: StoredEvent, fallback: Instant): Instant {
  try {
    return Date.parse(decodeHeader(event).at);
  } catch {
    return fallback;
  }
}
