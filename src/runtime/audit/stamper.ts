import { type Seal, statementOf } from "../../domain/audit/seal.ts";
import {
  CLOCK_SKEW_MS,
  checkedTimestamp,
  TIMESTAMPS_STREAM,
  type Timestamp,
  timestampEvents,
} from "../../domain/audit/timestamp.ts";
import { hasCode, messageOf, PerdureError } from "../../domain/core/errors.ts";
import { backoffMs } from "../../domain/core/time.ts";
import { CorruptLogError } from "../../domain/log/envelope.ts";
import { type Job, SCHEDULER } from "../cluster/scheduler.ts";
import type { Clock } from "../core/clock.ts";
import { withDeadline } from "../core/deadline.ts";
import { KeyedLock } from "../core/keyed-lock.ts";
import type { Logger } from "../core/logger.ts";
import type { StoredEvent } from "../log/event-store.ts";
import type { Log } from "../log/log.ts";
import { StreamEnd } from "../log/stream-end.ts";
import type { Deployment } from "../tools/deployment.ts";
import type { Authority } from "./ports.ts";
import { unlessCorrupt } from "./scan.ts";
import type { Sealer } from "./sealer.ts";
import { firstTimestampFrom, timestampIn } from "./timestamps.ts";

interface StamperDeps {
  log: Log;
  sealer: Sealer;
  deployment: () => Deployment;
  logger: Logger;
  clock: Clock;
}

const ANSWER_MS = 15_000;
const EXPORT_WAIT_MS = 5000;
const RETRY_MAX_MS = 60_000;

/** Has the latest seal stamped, which vouches for all before it. Sealing never waits for this. */
export class Stamper {
  private readonly stamps: StreamEnd<typeof timestampEvents>;
  private readonly lock = new KeyedLock();
  private failures = 0;
  private retryAt = -Infinity;
  private stampedAt = -Infinity;

  constructor(private readonly deps: StamperDeps) {
    this.stamps = new StreamEnd(deps, timestampEvents);
  }

  /** The first timestamp that vouches for that seal, or with no seal the latest. It is as it was stored. */
  async find(seal?: number): Promise<Timestamp | undefined> {
    const { log } = this.deps;
    const stored = await (seal === undefined ? this.stamps.last(TIMESTAMPS_STREAM) : firstTimestampFrom(log, seal));
    return stored && timestampIn(log, stored);
  }

  /** The age of the oldest seal that no timestamp vouches for, or 0. */
  async lagMs(): Promise<number> {
    const [oldest] = await this.deps.sealer.page(this.sealIn(await this.stamps.last(TIMESTAMPS_STREAM)), 1);
    return oldest ? Math.max(0, this.deps.clock.now() - Date.parse(oldest.at)) : 0;
  }

  /** For evidence that is about to be exported. It waits only briefly, and the export goes on whatever happens. */
  async tryToCover({ number }: Seal): Promise<void> {
    await withDeadline(this.deps.clock, EXPORT_WAIT_MS, undefined, (signal) => this.stamp(signal, number)).catch(
      () => {},
    );
  }

  job(): Job {
    const { deployment, clock } = this.deps;
    return {
      name: "timestamp the seals",
      run: async (stopping) => {
        if (clock.elapsedMs() - this.stampedAt >= (deployment().audit.authority?.everyMs ?? 0))
          await this.stamp(stopping);
      },
    };
  }

  /** Does nothing if a timestamp vouches for the seal `needed`, which is by default the latest. */
  private stamp(signal: AbortSignal, needed?: number): Promise<void> {
    const { deployment, sealer, clock, logger } = this.deps;
    return this.lock.run("", async () => {
      const { authority } = deployment().audit;
      if (!authority || clock.elapsedMs() < this.retryAt) return;
      const seal = await sealer.latest();
      if (!seal || this.sealIn(await this.stamps.last(TIMESTAMPS_STREAM)) >= (needed ?? seal.number)) return;
      const stamp = await this.ask(authority, seal, signal).catch((error) => {
        this.retryAt = clock.elapsedMs() + backoffMs(this.failures++, 1000, RETRY_MAX_MS);
        const cause = error instanceof CorruptLogError ? error.problem : messageOf(error);
        if (!signal.aborted) logger.warn({ seal: seal.number, cause }, "The timestamp authority gave no timestamp");
      });
      if (!stamp) return;
      [this.failures, this.stampedAt] = [0, clock.elapsedMs()];
      await this.store(stamp);
    });
  }

  private async ask(authority: Authority, seal: Seal, outer: AbortSignal): Promise<Timestamp> {
    const { clock, deployment } = this.deps;
    const token = await withDeadline(clock, ANSWER_MS, outer, (signal) => authority.stamp(statementOf(seal), signal));
    const stamp = await checkedTimestamp(seal, token.toString("base64"), deployment().audit.checkToken);
    if (Date.parse(stamp.at) > clock.now() + CLOCK_SKEW_MS)
      throw new Error(`the timestamp of seal ${seal.number} is dated ${stamp.at}, which is in the future`);
    return stamp;
  }

  /** Another process may have stamped meanwhile, and the stream stays in the order of the seals. */
  private async store({ token, ...data }: Timestamp): Promise<void> {
    await this.stamps
      .append(TIMESTAMPS_STREAM, SCHEDULER, (last) => {
        if (this.sealIn(last) >= data.seal) throw new PerdureError("CONFLICT", "The seal has a timestamp already.");
        return { type: "SealTimestamped", data, content: { token } };
      })
      .catch((error) => (hasCode(error, "CONFLICT") ? undefined : Promise.reject(error)));
  }

  /** The number of the seal that an event stamps. It is -1 for a damaged event, so that stamping goes on past it. */
  private sealIn(stored: StoredEvent | undefined): number {
    return (stored && unlessCorrupt(() => this.deps.log.peek(timestampEvents, stored).data.seal)) ?? -1;
  }
}
