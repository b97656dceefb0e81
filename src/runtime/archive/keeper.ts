import type { Actor } from "../../domain/core/actor.ts";
import { messageOf, PerdureError } from "../../domain/core/errors.ts";
import { type Job, SCHEDULER } from "../cluster/scheduler.ts";
import { SYSTEM_CLOCK } from "../core/clock.ts";
import { KeyedLock } from "../core/keyed-lock.ts";
import { pause } from "../core/notifier.ts";
import type { Deployment } from "../tools/deployment.ts";
import { Archiver } from "./archiver.ts";
import { Disposer } from "./disposer.ts";
import { REMOVAL_DELAY_MS } from "./ports.ts";
import { Removals } from "./removals.ts";
import { type ArchiveDeps, type Archived, newRound, type Round } from "./round.ts";
import { explaining, removeAbandoned, requireSameArchive } from "./upload.ts";

interface KeeperDeps extends ArchiveDeps {
  deployment: () => Deployment;
  /** Seals every event that has been stored by now. */
  seal(): Promise<void>;
  /** Waits until the read models have come to the end of the log. */
  projected(): Promise<unknown>;
}

const HOUR_MS = 3_600_000;
const ROUND_MIN_MS = 30_000;
const FIRST_ROUND_MAX_MS = 60_000;
const TURN_RECHECK_MS = 250;

/** Runs the rounds of archiving and disposal, one at a time in all processes. A round first finishes what another left. */
export class ArchiveKeeper {
  private readonly lock = new KeyedLock();
  private readonly stopping = new AbortController();

  constructor(private readonly deps: KeeperDeps) {}

  async stop(): Promise<void> {
    this.stopping.abort();
    await this.lock.run("", async () => {});
  }

  run(actor: Actor, disposes = true, signal: AbortSignal = this.stopping.signal): Promise<Archived> {
    const { id, work, deployment, log } = this.deps;
    return this.lock.run("", async () => {
      const { archive, retention } = deployment();
      if (!archive) throw new PerdureError("CONFLICT", "There is no archive. Set archive.to in the config.");
      const settings = { ...archive, objects: explaining(archive.objects) };
      const round = newRound(this.deps, { settings, retention, actor, signal });
      while (!signal.aborted && !(await work.takeTurn(id, settings.location)))
        await pause(log.clock, TURN_RECHECK_MS, signal);
      try {
        await this.work(round, disposes);
        return round.done;
      } finally {
        await work.endTurn(id);
      }
    });
  }

  jobs(): Job[] {
    const { deployment, log, logger } = this.deps;
    const startedAt = log.clock.elapsedMs();
    let [archivedAt, disposedAt] = [-Infinity, -Infinity];
    const every = (ms: number, maxMs: number) => Math.min(Math.max(ms, ROUND_MIN_MS), maxMs);
    const run = async (signal: AbortSignal) => {
      const [{ archive, retention }, now] = [deployment(), log.clock.elapsedMs()];
      if (!archive || now - startedAt < every(archive.after.ms, FIRST_ROUND_MAX_MS)) return;
      if (now - archivedAt < every(archive.after.ms, HOUR_MS)) return;
      // A disposal reads the whole hot store.
      const disposes = now - disposedAt >= every(retention.disposeAfter?.ms ?? 0, 24 * HOUR_MS);
      archivedAt = now;
      try {
        const done = await this.run(SCHEDULER, disposes, signal);
        if (disposes) disposedAt = now;
        if (done.segments + done.disposedSegments > 0) logger.info({ ...done }, "Archived");
      } catch (error) {
        if (!signal.aborted) logger.error({ cause: messageOf(error) }, "Cannot archive for now");
      }
    };
    return [{ name: "archive the log", run }];
  }

  private async work(round: Round, disposes: boolean): Promise<void> {
    await round.goOn();
    await round.archiveLog.catchUp();
    try {
      await this.archive(round);
    } finally {
      // After a restore, reads may be failing for want of a segment that has been disposed of since the backup.
      await dispose(round, disposes);
    }
    await round.unlessBad("abandoned uploads", () => removeAbandoned(round));
    await this.projected();
  }

  private async archive(round: Round): Promise<void> {
    const { log, done, settings } = round;
    const cutoff = log.clock.now() - settings.after.ms;
    const removals = new Removals(round);
    try {
      await requireSameArchive(round);
      await removals.resume();
      await this.deps.seal();
      await this.projected();
      await new Archiver(round, cutoff, async (segment) => {
        for (const count of ["streams", "events", "bytes"] as const) done[count] += segment[count];
        done.segments++;
        await removals.add(segment.segment);
      }).run();
    } finally {
      await removals.finish();
    }
  }

  /** A read model that is behind can also read the archive, so it is waited for only while it moves. */
  private async projected(): Promise<void> {
    await this.deps.projected().catch(() => {});
  }
}

async function dispose(round: Round, decides: boolean): Promise<void> {
  const { retention, work } = round;
  const disposer = new Disposer(round);
  if (decides && retention.disposeAfter) await disposer.decide(retention.disposeAfter);
  const disposed = (await work.unfinished()).filter(({ disposedBy }) => disposedBy !== null);
  if (disposed.length > 0) await pause(SYSTEM_CLOCK, REMOVAL_DELAY_MS);
  for (const listed of disposed) {
    await round.goOn();
    await round.unlessBad(listed.segment, () => disposer.carryOut(listed));
  }
}
