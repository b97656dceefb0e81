import { VERIFICATIONS_STREAM, type VerificationResult, verificationEvents } from "../../domain/audit/verification.ts";
import { nextCronInstant } from "../../domain/core/cron.ts";
import { hasCode, messageOf, PerdureError } from "../../domain/core/errors.ts";
import { truncate } from "../../domain/core/text.ts";
import { type Instant, isoTime } from "../../domain/core/time.ts";
import { CorruptLogError } from "../../domain/log/envelope.ts";
import { type Job, SCHEDULER } from "../cluster/scheduler.ts";
import type { Clock } from "../core/clock.ts";
import type { Logger } from "../core/logger.ts";
import type { Damage } from "../log/damage.ts";
import type { StoredEvent } from "../log/event-store.ts";
import type { Problem } from "../log/integrity.ts";
import { StreamEnd } from "../log/stream-end.ts";
import { macCheck } from "./authorship.ts";
import type { CheckDeps } from "./log-check.ts";
import { noProgress, PartialCheck, type PartialResult } from "./partial-check.ts";
import type { VerifySchedule } from "./ports.ts";
import { reconcileWithSetAside } from "./set-aside.ts";

interface ScheduledDeps extends CheckDeps {
  /** The streams that are set aside. */
  damaged(): Promise<Damage[]>;
  logger: Logger;
  clock: Clock;
}

export type LastVerification = VerificationResult & { finishedAt: Instant; problems: Problem[] };

/** Verifies on the schedule of `audit.verify`. Each result is an event that says where the next run goes on. */
export class ScheduledVerifier {
  private readonly results: StreamEnd<typeof verificationEvents>;
  /** No run is due before the schedule's next time after this, which spares reading the last result in each round. */
  private quietSince: Instant | undefined;
  private readonly startedAt: Instant;

  constructor(private readonly deps: ScheduledDeps) {
    this.results = new StreamEnd(deps, verificationEvents);
    this.startedAt = deps.clock.now();
  }

  async last(): Promise<LastVerification | undefined> {
    const last = await this.open(await this.results.last(VERIFICATIONS_STREAM));
    return last && { ...last.data, finishedAt: last.at, problems: last.content?.problems ?? [] };
  }

  /** When the next run is due. It is null with no schedule. */
  async nextAt(): Promise<Instant | null> {
    const { verify } = this.deps.deployment().audit;
    return verify ? dueAfter(verify, (await this.last())?.finishedAt ?? this.startedAt) : null;
  }

  job(): Job {
    return { name: "verify the log", run: (stopping) => this.runIfDue(stopping) };
  }

  private async runIfDue(stopping: AbortSignal): Promise<void> {
    const { deployment, clock, log } = this.deps;
    const { verify } = deployment().audit;
    if (!verify) return;
    const isDue = (since: Instant) => (dueAfter(verify, since) ?? Infinity) <= clock.now();
    if (this.quietSince !== undefined && !isDue(this.quietSince)) return;
    const stored = await this.results.last(VERIFICATIONS_STREAM);
    const last = await this.open(stored);
    this.quietSince = last?.at ?? this.startedAt;
    if (!isDue(this.quietSince)) return;
    const startedAt = isoTime(clock.now());
    const before = last?.content?.progress.logId === log.id ? last.content.progress : noProgress(log.id);
    const found = await new PartialCheck(this.deps, before, verify.parts, stopping).run().catch((error) => {
      if (stopping.aborted) return undefined;
      if (hasCode(error, "UNAVAILABLE")) throw error;
      const message = `The verification could not be made: ${truncate(messageOf(error), 300)}`;
      const problems = [{ stream: null, revision: null, message }];
      return { problems, newEvents: 0, oldEvents: 0, segments: 0, progress: before };
    });
    if (!found) return;
    await reconcileWithSetAside(log, found.problems, this.deps.damaged);
    await this.record(found, { startedAt, failingSince: last?.data.failingSince ?? startedAt }, stored);
  }

  /** A deposed leader may finish a run that the new one has made too. Only the first result counts. */
  private async record(
    { problems, progress, ...counts }: PartialResult,
    { startedAt, failingSince }: { startedAt: string; failingSince: string },
    after: StoredEvent | undefined,
  ): Promise<void> {
    const ok = problems.length === 0;
    const data = { ok, startedAt, failingSince: ok ? null : failingSince, ...counts, problemCount: problems.length };
    try {
      await this.results.append(VERIFICATIONS_STREAM, SCHEDULER, (last) => {
        if (last?.revision !== after?.revision) throw new PerdureError("CONFLICT", "The run has a result already.");
        return { type: "LogVerified", data, content: { problems, progress } };
      });
    } catch (error) {
      if (hasCode(error, "CONFLICT")) return;
      throw error;
    }
    if (ok) this.deps.logger.info(counts, "The log was verified");
    else this.deps.logger.error({ ...counts, problems }, "The log failed its verification");
  }

  /** A result that is damaged or forged counts as none, so the next run checks the whole log, and finds it. */
  private async open(stored: StoredEvent | undefined) {
    if (!stored) return undefined;
    try {
      (await macCheck(this.deps))(stored);
      return await this.deps.log.open(verificationEvents, stored);
    } catch (error) {
      if (error instanceof CorruptLogError) return undefined;
      throw error;
    }
  }
}

const dueAfter = ({ cron, timeZone }: VerifySchedule, since: Instant) => nextCronInstant(cron, timeZone, since);
