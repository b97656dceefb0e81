import { setMaxListeners } from "node:events";
import type { Actor } from "../../domain/core/actor.ts";
import type { Clock } from "../core/clock.ts";
import type { Logger } from "../core/logger.ts";
import { pause } from "../core/notifier.ts";
import type { Leadership } from "./leadership.ts";
import { RunningJobs } from "./running-jobs.ts";

/** Work that one process does for all. It must be safe to do twice, since a deposed leader may finish its round. */
export interface Job {
  name: string;
  /** Default: a second. */
  everyMs?: number;
  /** Whether a round may begin while the last goes on. The job then keeps its items apart with `RunningJobs`. */
  overlaps?: boolean;
  run(stopping: AbortSignal): Promise<unknown>;
}

export const SCHEDULER: Actor = { id: "perdure:scheduler" };
export const TICK_MS = 250;

/** Runs the jobs while this process is the leader, none waiting for another. Gives the function that stops it. */
export function startScheduler(
  leadership: Leadership,
  jobs: Job[],
  { logger, clock }: { logger: Logger; clock: Clock },
): () => Promise<void> {
  const stopping = new AbortController();
  setMaxListeners(0, stopping.signal);
  const runningJobs = new RunningJobs({ logger, clock });
  const begunAt = new Map<Job, number>();
  const loop = async () => {
    for (let round = 0; !stopping.signal.aborted; round++) {
      for (const job of (await leadership.check()) ? jobs : []) {
        if (clock.elapsedMs() - (begunAt.get(job) ?? -Infinity) < (job.everyMs ?? 1000)) continue;
        begunAt.set(job, clock.elapsedMs());
        void runningJobs.run(job.overlaps ? `${job.name} ${round}` : job.name, () => job.run(stopping.signal));
      }
      await pause(clock, TICK_MS, stopping.signal);
    }
    await runningJobs.settled();
  };
  const running = loop();
  return () => {
    stopping.abort();
    return running;
  };
}
